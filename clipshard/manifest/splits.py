"""Names a manifest's split, and keeps the rows of the list's own splits from being mixed."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from clipshard.errors import UsageError
from clipshard.manifest.paths import conceal
from clipshard.manifest.split_names import kind_of
from clipshard.manifest.table import Origin, column_key
from clipshard.settings import Settings
from clipshard.settings.run import split_name
from clipshard.text import some

_LIKELY = re.compile(r".*(split|subset|partition)(s|name|type|id)?\d*")
_POSSIBLE = re.compile(r"(data|image|eval)?set(name|type)?|fold|phase|mode|stage|usage|group|type|train(val)?test")
_FLAG = re.compile(r"is(train|training|val|validation|test|testing)(set)?")
_CODE = re.compile(r"\d(\.0)?")
_MEASURE = re.compile(r"[\d:]*\d[.,:]\d*[1-9]\d*|\d+:[\d:]+")


_MOST_VALUES = 1000


def some_of(cells: set[str]) -> set[str]:
    """Return no more of a column's values than it takes to judge it and to show it."""
    return (
        cells if len(cells) <= _MOST_VALUES else set(sorted(cells, key=lambda cell: (len(cell), cell))[:_MOST_VALUES])
    )


def may_name_splits(column: str) -> bool:
    """Tell whether a column has a name that lists give to their splits. Its values then decide."""
    return any(pattern.fullmatch(column_key(column)) for pattern in (_LIKELY, _POSSIBLE, _FLAG))


def _names_splits(column: str, cells: Collection[str]) -> bool:
    key, values = column_key(column), [cell for cell in cells if cell]
    named = sum(kind_of(value) is not None for value in values)
    if _FLAG.fullmatch(key):
        return True
    if key == "split":
        return not any(map(_MEASURE.fullmatch, values))
    if _LIKELY.fullmatch(key):
        return named > 0 or all(map(_CODE.fullmatch, values))
    # A `mode` of train, bus and car is no split.
    return 2 * named > len(values)


class SplitColumns:
    """Gathers the values of the columns that may say to which split each row belongs, by the columns' names."""

    def __init__(self) -> None:
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._built: dict[str, set[str]] = defaultdict(set)

    def note(self, column: str, cell: str, is_built: bool) -> None:
        self._listed[column].add(cell)
        if is_built:
            self._built[column].add(cell)

    def add(self, other: "SplitColumns") -> None:
        for ours, theirs in ((self._listed, other._listed), (self._built, other._built)):
            for column, cells in theirs.items():
                ours[column] = some_of(ours[column] | cells)

    def split(self, filters: Mapping[str, Sequence[str]], stem: str, settings: Settings, origin: Origin) -> str:
        """Return the split's name. Raise UsageError if rows would go into a split that is not theirs."""
        if settings.split:
            return settings.split
        columns = [column for column, cells in self._listed.items() if _names_splits(column, cells)]
        picked = {column: filters[column][0] for column in columns if len(set(filters.get(column, ()))) == 1}
        name = self._picked_name(picked) or self._own_name(columns, stem)
        # A list may have several ways to split it, as in split_1 and split_2, of which a filter chooses one.
        if not any(map(kind_of, picked.values())):
            for column in columns:
                _check_is_one(column, self._built[column], origin)
        if not name:
            raise UsageError(
                f"{origin.name}: the lists' names don't say that they are one split. Name it with --split."
            )
        try:
            return split_name(name)
        except ValueError as error:
            raise UsageError(f"{name!r} can't name the split, which must be {error}. Pass --split.") from None

    def _picked_name(self, picked: Mapping[str, str]) -> str | None:
        if not picked:
            return None
        column, value = min(picked.items(), key=lambda item: kind_of(item[1]) is None)
        return value if kind_of(value) or column_key(column) == "split" else f"{column}_{value}"

    def _own_name(self, columns: Sequence[str], name: str) -> str:
        """Return the file's name, unless that would put rows that are held out into a split for training."""
        values = (value for column in columns for value in sorted(self._built[column]))
        held_out = (value for value in values if kind_of(value) in ("validation", "test"))
        return next(held_out, name) if kind_of(name) == "train" else name


def _check_is_one(column: str, cells: Collection[str], origin: Origin) -> None:
    values = sorted({cell.casefold(): conceal(cell)[:60] for cell in sorted(cells)}.values())
    if len(values) > 1:
        example = max(values, key=lambda value: (kind_of(value) == "train", bool(value)))
        raise UsageError(
            f"{origin.name}: the column {column!r} holds the splits {some(values)}, and a build makes one. "
            f"Choose it, as with --row_filter {shlex.quote(f'{column}={example}')}. "
            "To build all of the rows as one split, name that with --split."
        )
