"""Makes the rows of one block, and settles those of some videos: their ids, and which of them are merged."""

import dataclasses
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from clipshard.flow import GROUP_ROWS
from clipshard.links.locations import is_relative
from clipshard.manifest.blocks import Block
from clipshard.manifest.merge import merged
from clipshard.manifest.row_maker import MadeRow, RowMaker, made_id
from clipshard.manifest.survey import FIRST_ROWS, Place, Survey
from clipshard.manifest.table import Origin, Record
from clipshard.manifest.warnings import time_counts
from clipshard.records.rows import Row
from clipshard.settings import Settings

_SPREAD_PATHS = 2000


class Parsed(NamedTuple):
    origin: Origin
    rows: list[MadeRow]


class Settled(NamedTuple):
    block: int
    line: int
    row: Row


def parse(block: Block, settings: Settings, label_names: Mapping[str, str], survey: Survey) -> Iterator[Parsed]:
    """Yield a block's rows, a group at a time, and note in `survey` what they show."""
    with (origin := block.origin()).doubting():
        maker = block.maker(settings, label_names, origin)
        names, columns, numbers = maker.table.names, maker.columns, maker.numbers
        bare = survey.origins[block.key] = Origin(origin.name, origin.offset, block.key, origin.unit)
        bare.encoding_doubt = origin.encoding_doubt
        rows = _rows(maker, block.key, survey)
        while some := list(islice(rows, GROUP_ROWS)):
            yield Parsed(bare, some)
        if block.opening and maker.table.delimiter not in (",", None):
            survey.names["marks"] |= numbers.decimal_marks()
            survey.names["assumed marks"] |= numbers.assumed
    if origin.unit == "row":  # A block of Parquet is read from its file, and not when it is cut.
        block.file.check_unchanged()
    timed = (columns.start, columns.end, columns.key_time, columns.box_time, *columns.spans)
    survey.names["all"] |= set(names)
    survey.names["timed"] |= {names[place] for place in timed if place is not None}
    survey.names["by span"] |= {name for name, place in columns.numbers.items() if place in maker.by_span}
    survey.filters |= {names[place]: values for place, values in columns.filters.items()}
    survey.counts.update(
        {
            "backward spans": maker.backward_spans,
            "outside boxes": maker.outside_boxes,
            "clock times": numbers.saw_clock_time,
        }
    )
    survey.least_frame = numbers.least_frame
    survey.warnings.add(origin.warnings())


def _rows(maker: RowMaker, block: int, survey: Survey) -> Iterator[MadeRow]:
    names, columns, number, passing = maker.table.names, maker.columns, -1, 0
    for number, record in enumerate(maker.table.records(columns.used)):
        # A row whose cells can't be trusted can't be filtered out either.
        if not record.problem:
            passes = not columns.filters or _passes(record, maker, survey)
            for place in columns.splits:
                survey.splits.note(names[place], str(record.cells[place]), passes)
            if not passes:
                continue
            passing += 1
        yield from maker.rows(record, number)
    survey.records[block] = number + 1
    survey.counts["passing"] += passing


def _passes(record: Record, maker: RowMaker, survey: Survey) -> bool:
    for place, values in maker.columns.filters.items():
        if record.cells[place] not in values:
            survey.passed_over.setdefault(maker.table.names[place], set()).add(str(record.cells[place]))
            return False
    return True


def settle(batches: Iterable[Parsed], settings: Settings, groups: int, survey: Survey) -> list[Settled]:
    """Take all rows of some videos, and return them in the list's order, merged, and with made ids that differ."""
    found: list[Settled] = []
    origins, taken, repeats = {}, set[str](), Counter[str]()
    merging: dict[tuple[str, int, int | None], tuple[int, list[Row]]] = {}
    for origin, rows in sorted(batches, key=lambda batch: (batch.origin.block, batch.rows[0].row.position)):
        origins[origin.block] = origin
        for line, has_made_id, made in rows:
            row = made
            if settings.merge_rows and row.problem is None:
                _, group = merging.setdefault((row.location, row.start_us, row.end_us), (len(found), []))
                group.append(row)
                if len(group) > 1:
                    continue
            while has_made_id and row.id in taken:
                repeats[made.id] += 1
                times = (row.start_us, row.end_us) if row.problem is None else None
                row = dataclasses.replace(row, id=made_id(row.video_path, times, repeats[made.id]))
            taken.add(row.id)
            found.append(Settled(origin.block, line, row))
    for place, group in merging.values():
        if len(group) > 1:
            block, line, first = found[place]
            found[place] = Settled(
                block, line, merged([first, *group[1:]], line, settings.list_columns, origins[block])
            )
    for origin in origins.values():
        survey.warnings.add(origin.warnings())
    _note(found, groups, survey)
    return found


def _note(settled: list[Settled], groups: int, survey: Survey) -> None:
    rows = [each.row for each in settled]
    usable = [row for row in rows if row.problem is None]
    survey.labels = {label: row.video_path for row in rows for label in row.all_labels}
    survey.names["labels"] = {label for row in usable for label in row.all_labels}
    survey.names["lists"] = {key for row in rows for key, value in row.numbers if isinstance(value, tuple)}
    survey.times = time_counts(rows)
    firsts = {row.location: (block, line) for block, line, row in reversed(settled) if row.problem is None}
    relative = {path: place for path, place in firsts.items() if is_relative(path)}
    survey.counts.update(usable=len(usable), relative=sum(row.location in relative for row in usable))
    survey.firsts = [
        (Place(*place), path) for path, place in heapq.nsmallest(FIRST_ROWS, relative.items(), itemgetter(1))
    ]
    survey.spread = set(sorted(relative)[:: 1 + len(relative) * groups // _SPREAD_PATHS])
    survey.on_disk = set(islice((path for path in firsts if path[0] == "/"), 1))
