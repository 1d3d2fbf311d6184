"""Tells a column that has a value for each of a row's spans from a list that describes the whole row."""

from collections import Counter
from collections.abc import Callable, Collection, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from clipshard.errors import UsageError
from clipshard.manifest.columns import Columns
from clipshard.manifest.nested import perhaps_list
from clipshard.manifest.table import ListCell, Origin, RowProblem, Table

_JUDGED_ROWS = 1000

_Lengths = Counter[tuple[int, int]]
"""How many rows have a list of some length in a column, and some number of spans."""


@dataclass
class SpanLengths:
    """What a split's first rows show, whichever lists and blocks they are in."""

    rows_left: int = _JUDGED_ROWS
    of_column: dict[str, _Lengths] = field(default_factory=dict)

    def add(self, table: Table, columns: Columns, spans_of: Callable[[list[str]], Sized]) -> None:
        candidates = _candidates(columns)
        for record in islice(table.records(columns.used), self.rows_left if candidates else 0):
            self.rows_left -= 1
            with suppress(RowProblem):
                count = 0 if record.problem else len(spans_of(record.cells))
                for place, key in candidates.items() if count else ():
                    if isinstance(cell := perhaps_list(record.cells[place], ""), ListCell) and cell.items:
                        self.of_column.setdefault(key, Counter())[len(cell.items), count] += 1
        if not candidates:
            self.rows_left = 0


def columns_by_span(
    named: Collection[str], seen: SpanLengths, table: Table, columns: Columns, origin: Origin
) -> list[int]:
    """Return the number and context columns that are `named`, or else those whose lists are as long as the spans.

    A column is judged as a whole, so a list that fits by chance is not dealt out, and a faulty one fails its row.
    """
    stored, doubtful = {**columns.numbers, **columns.context}, _doubtful(columns)
    if named:
        if unknown := sorted(set(named) - {*stored, "none"}):
            raise UsageError(f"span_value_columns names {unknown[0]!r}. Add it to number_columns or context_columns.")
        return [place for name, place in stored.items() if name in named]
    lengths = {place: seen.of_column[key] for place, key in _candidates(columns).items() if key in seen.of_column}
    found = sorted(place for place in lengths if _follows_spans(lengths[place]))
    for place in () if origin.block else found:
        name, sizes = table.names[place], {length for length, _ in lengths[place]}
        if place in doubtful and sizes != {1}:
            advice = f"If it has one for each span, pass --span_{doubtful[place]}_column."
            origin.warn(f"every clip gets all values of {name!r}. {advice}")
        elif len(sizes) == 1 and sizes != {1} and "." not in name:
            advice = "If it describes the whole row, or to say that this is right, pass --span_value_columns."
            origin.warn(f"each span's clip gets its own value of {name!r}, which has as many. {advice}")
    return [place for place in found if place in stored.values()]


def _doubtful(columns: Columns) -> dict[int, str]:
    """Return the columns of a row's own labels and captions that may be meant for its spans."""
    own = {"label": (columns.label, columns.span_label), "caption": (columns.caption, columns.span_caption)}
    return {place: part for part, (place, of_spans) in own.items() if place is not None and of_spans is None}


def _candidates(columns: Columns) -> dict[int, str]:
    """Return the columns to judge, each with a key that is the same in all lists."""
    keys = _doubtful(columns) | {
        place: f"stored {key}" for key, place in {**columns.numbers, **columns.context}.items()
    }
    return {place: key for place, key in keys.items() if place not in columns.spans}


def _follows_spans(lengths: _Lengths) -> bool:
    misfits = sum(rows for (length, count), rows in lengths.items() if length != count)
    has_fixed_length = misfits > 1 and len({length for length, _ in lengths}) == 1
    return 2 * misfits <= lengths.total() and not has_fixed_length
