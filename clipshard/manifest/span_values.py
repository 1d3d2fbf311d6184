"""Tells a column that has a value for each of a row's spans from a list that describes the whole row."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sized
from contextlib import suppress
from itertools import islice

from clipshard.errors import UsageError
from clipshard.manifest.columns import Columns
from clipshard.manifest.nested import perhaps_list
from clipshard.manifest.table import ListCell, Origin, RowProblem, Table

_JUDGED_ROWS = 1000

_Lengths = list[tuple[int, int]]
"""For each row that has a list in a column: its length, and the number of the row's spans."""


def columns_by_span(
    named: Collection[str], table: Table, columns: Columns, spans_of: Callable[[list[str]], Sized], origin: Origin
) -> list[int]:
    """Return the number and context columns that are `named`, or else those whose lists are as long as the spans.

    A column is judged as a whole, so a list that fits by chance is not dealt out, and a faulty one fails its row.
    """
    stored = {**columns.numbers, **columns.context}
    if named:
        if unknown := sorted(set(named) - {*stored, "none"}):
            raise UsageError(f"span_value_columns names {unknown[0]!r}. Add it to number_columns or context_columns.")
        return [place for name, place in stored.items() if name in named]
    own = {"label": (columns.label, columns.span_label), "caption": (columns.caption, columns.span_caption)}
    doubtful = {place: part for part, (place, of_spans) in own.items() if place is not None and of_spans is None}
    candidates = {*stored.values(), *doubtful}.difference(columns.spans)
    lengths: dict[int, _Lengths] = defaultdict(list)
    for record in islice(table.records(columns.used), _JUDGED_ROWS if candidates else 0):
        with suppress(RowProblem):
            count = 0 if record.problem else len(spans_of(record.cells))
            for place in candidates if count else ():
                if isinstance(cell := perhaps_list(record.cells[place], ""), ListCell) and cell.items:
                    lengths[place].append((len(cell.items), count))
    found = sorted(place for place in lengths if _follows_spans(lengths[place]))
    for place in found:
        name, sizes = table.names[place], {length for length, _ in lengths[place]}
        if place in doubtful and sizes != {1}:
            advice = f"If it has one for each span, pass --span_{doubtful[place]}_column."
            origin.warn(f"every clip gets all values of {name!r}. {advice}")
        elif len(sizes) == 1 and sizes != {1} and "." not in name:
            advice = "If it describes the whole row, or to say that this is right, pass --span_value_columns."
            origin.warn(f"each span's clip gets its own value of {name!r}, which has as many. {advice}")
    return [place for place in found if place in stored.values()]


def _follows_spans(lengths: _Lengths) -> bool:
    misfits = sum(length != count for length, count in lengths)
    has_fixed_length = misfits > 1 and len({length for length, _ in lengths}) == 1
    return 2 * misfits <= len(lengths) and not has_fixed_length
