"""Reads a manifest into the rows that are to be built."""

import dataclasses
import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from clipshard.errors import UsageError
from clipshard.manifest.columns import Columns, find_columns
from clipshard.manifest.conflicts import check_settings
from clipshard.manifest.delimited import delimited_table
from clipshard.manifest.json_document import json_document_table
from clipshard.manifest.json_lines import has_object_lines, json_lines_table
from clipshard.manifest.label_map import LabelMap, read_label_map
from clipshard.manifest.merge import as_list
from clipshard.manifest.nested import with_nested_values
from clipshard.manifest.paths import conceal, some_cells
from clipshard.manifest.row_maker import RowMaker
from clipshard.manifest.splits import SplitColumns
from clipshard.manifest.table import Origin, Record, Table
from clipshard.manifest.text_file import decode, read_bytes
from clipshard.manifest.warnings import check_for_frame_numbers, check_labels
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.settings.manifest import ManifestSettings
from clipshard.text import printable


@dataclass(frozen=True)
class Manifest:
    """The rows that pass the filter, in order, with unusable ones marked by their `problem`."""

    rows: list[Row]
    split: str
    warnings: tuple[str, ...] = ()
    list_columns: tuple[str, ...] = ()
    """The setting of that name, with the number columns that turned out to hold lists. Declared fields follow it."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching a million of them for one takes a fifth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def read_manifest(settings: Settings) -> Manifest:
    """Read `settings.csv_path`. Raises UsageError if it can't be used as a whole."""
    if not settings.csv_path:
        raise UsageError("There is no manifest to read. Pass --csv_path.")
    check_settings(settings)
    origin = Origin(printable(conceal(settings.csv_path)))
    label_map = read_label_map(settings.label_map, settings.encoding) if settings.label_map else LabelMap({}, {}, ())
    try:
        table = with_nested_values(
            _table(read_bytes(settings.csv_path, "--csv_path"), settings, origin), settings, origin
        )
        rows, split, listed = _rows_and_split(table, settings, origin, label_map.names)
    except UsageError as error:
        if origin.encoding_doubt:
            raise UsageError(f"{error} {origin.encoding_doubt}") from None
        raise
    check_labels(rows, bool(settings.label_map), origin)
    rows, list_columns = _with_even_numbers(rows, listed) if settings.number_columns else (rows, listed)
    return Manifest(rows, split, (*origin.warnings(), *label_map.warnings), list_columns)


def _table(data: bytes, settings: ManifestSettings, origin: Origin) -> Table:
    name = origin.name.lower()
    if data.startswith(b"PAR1") and (b"\0" in data or name.endswith(".parquet")):
        from clipshard.manifest.parquet import parquet_table  # pyarrow is slow to import.

        return parquet_table(data, settings.max_cell_length, origin)
    text = decode(data, origin, settings.encoding)
    is_lines = name.endswith((".jsonl", ".ndjson")) and not re.match(r"\s*(\[|\{\s*\n|$)", text)
    opening = r"\s*([\[{]|//|/\*|```)" if name.endswith(".json") else r'\s*(\[\s*[\[\]{"]|\{\s*["}])'
    if not is_lines and not re.match(opening, text):
        return delimited_table(text, settings, origin)
    if is_lines or has_object_lines(text):
        return json_lines_table(text, settings.max_cell_length, origin)
    if len(data) > settings.max_json_mb * 10**6:
        raise UsageError(
            f"{origin.name} is one JSON value of over {settings.max_json_mb:,} MB, which takes many times that in "
            "memory. Write it as JSON Lines or Parquet, or raise --max_json_mb."
        )
    return json_document_table(text, settings, origin)


def _rows_and_split(
    table: Table, settings: Settings, origin: Origin, label_names: Mapping[str, str]
) -> tuple[list[Row], str, tuple[str, ...]]:
    """Return the rows, the split's name, and the `list_columns` whose lists are not dealt out to spans."""
    columns = find_columns(table.names, settings, origin)
    maker = RowMaker(table, columns, settings, origin, label_names)
    passed_over: dict[int, set[str]] = {place: set() for place in columns.filters}
    splits, any_passes = SplitColumns(table.names, columns.splits), False
    for number, record in enumerate(table.records(columns.used)):
        # A row whose cells can't be trusted can't be filtered out either.
        if not record.problem:
            passes = not columns.filters or _passes(record, columns, passed_over)
            splits.add(record.cells, passes)
            any_passes |= passes
            if not passes:
                continue
        maker.add(record, number)
    rows = maker.rows()

    _check_filter(any_passes, passed_over, columns, table, origin)
    if not rows:
        advice = (
            "No row has a span to make a clip of." if columns.spans else "List a video on each line below the header."
        )
        raise UsageError(f"{origin.name} has no rows. {advice}")
    if settings.time_rate is None and not maker.numbers.saw_clock_time:
        check_for_frame_numbers(rows, table.names, columns, origin)
    if settings.first_frame is None and maker.numbers.least_frame == 1:
        origin.warn(
            "the lowest frame number is 1, which is read as a video's second frame. If the list counts from 1, "
            "pass --first_frame 1, and otherwise --first_frame 0."
        )
    listed = tuple(name for name in settings.list_columns if columns.numbers.get(name) not in maker.by_span)
    return rows, splits.split(columns.filters, settings, origin), listed


def _with_even_numbers(rows: list[Row], listed: tuple[str, ...]) -> tuple[list[Row], tuple[str, ...]]:
    """A number column that holds a list in one row holds one in all. Return the rows, and all columns of lists."""
    found = {key for row in rows for key, value in row.numbers if isinstance(value, tuple)}
    lists = tuple(dict.fromkeys([*listed, *sorted(found)]))
    for place, row in enumerate(rows):
        if any(key in lists and not isinstance(value, tuple) for key, value in row.numbers):
            numbers = tuple((key, as_list(value) if key in lists else value) for key, value in row.numbers)
            rows[place] = dataclasses.replace(row, numbers=numbers)
    return rows, lists


def _passes(record: Record, columns: Columns, passed_over: dict[int, set[str]]) -> bool:
    for place, values in columns.filters.items():
        if record.cells[place] not in values:
            passed_over[place].add(record.cells[place])
            return False
    return True


def _check_filter(
    any_passes: bool, passed_over: dict[int, set[str]], columns: Columns, table: Table, origin: Origin
) -> None:
    found = [
        f"{table.names[place]!r} holds {some_cells(sorted(cells))}" for place, cells in passed_over.items() if cells
    ]
    if found and not any_passes:
        raise UsageError(f"{origin.name}: no row passes --row_filter. The column {' and '.join(found)}.")
    for place, cells in passed_over.items():
        wanted = {value.casefold() for value in columns.filters[place]}
        if near := {cell for cell in cells if cell.casefold().removesuffix(".0") in wanted}:
            origin.warn(f"--row_filter compares exactly, so it left out the rows with {some_cells(sorted(near))}.")
