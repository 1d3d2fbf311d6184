"""Names a manifest's split, and keeps the rows of the list's own splits from being mixed."""

import posixpath
import re
import shlex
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
    """Gathers the values of the columns that may say to which split each row belongs."""

    def __init__(self, names: Sequence[str], places: Sequence[int]) -> None:
        self._names = names
        self._listed: dict[int, set[str]] = {place: set() for place in places}
        self._built: dict[int, set[str]] = {place: set() for place in places}

    def add(self, cells: Sequence[str], is_built: bool) -> None:
        for place, values in self._listed.items():
            values.add(cells[place])
            if is_built:
                self._built[place].add(cells[place])

    def split(self, filters: Mapping[int, Sequence[str]], settings: Settings, origin: Origin) -> str:
        """Return the split's name. Raise UsageError if rows would go into a split that is not theirs."""
        if settings.split:
            return settings.split
        places = [place for place, cells in self._listed.items() if _names_splits(self._names[place], cells)]
        picked = {place: filters[place][0] for place in places if len(set(filters.get(place, ()))) == 1}
        name = self._picked_name(picked) or self._own_name(places, settings.csv_path or "")
        # A list may have several ways to split it, as in split_1 and split_2, of which a filter chooses one.
        if not any(map(kind_of, picked.values())):
            for place in places:
                _check_is_one(self._names[place], self._built[place], origin)
        try:
            return split_name(name)
        except ValueError as error:
            raise UsageError(f"{name!r} can't name the split, which must be {error}. Pass --split.") from None

    def _picked_name(self, picked: Mapping[int, str]) -> str | None:
        if not picked:
            return None
        place, value = min(picked.items(), key=lambda item: kind_of(item[1]) is None)
        column = self._names[place]
        return value if kind_of(value) or column_key(column) == "split" else f"{column}_{value}"

    def _own_name(self, places: Sequence[int], path: str) -> str:
        """Return the file's name, unless that would put rows that are held out into a split for training."""
        name = posixpath.splitext(posixpath.basename(path))[0]
        values = (value for place in places for value in sorted(self._built[place]))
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
