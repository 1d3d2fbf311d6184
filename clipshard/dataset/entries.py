"""A row of the index, and the index's schema."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from clipshard.flow import pickled_by_values
from clipshard.records import tfrecord
from clipshard.records.facts import ClipFacts


@dataclass(frozen=True, slots=True)
class PartEntry:
    """One derived part of a record."""

    name: str
    fingerprint: str
    length: int
    notes: tuple[str, ...] = ()


@pickled_by_values
@dataclass(frozen=True, slots=True)
class Entry:
    """One record, or one dropped clip. In the file, each fact and each score is a column like the rest."""

    id: str
    shard: int
    offset: int
    length: int
    """Of the record with its framing, so the next record begins at `offset + length`."""
    checksum: int
    label: tuple[int, ...]
    source: str
    source_version: str
    row: int
    row_start_us: int
    row_end_us: int | None
    segment: int
    segments: int
    head_hash: int
    media_length: int
    facts: ClipFacts
    revision: int = 1
    """The `MEDIA_REVISION` that decoded it. It is an earlier one if the record was kept without its video."""
    parts: tuple[PartEntry, ...] = ()
    dropped_by: str | None = None
    stamp: int = 0
    """A hash of its row and of its build's recipe, or 0. See `steps/plan/unchanged.py`."""
    outline_length: int = 0
    """Of the last bytes of the record, or 0 if it has none. See `records/outline.py`."""
    outline_checksum: int = 0
    part_places: tuple[int, ...] = ()
    """Each part's start and stop in the record and its checksum, end to end."""
    text_counts: tuple[int, ...] = ()
    """How many captions and conversations it has. An index from before format 5 does not say."""
    scores: Mapping[str, float] = field(default_factory=dict)

    @property
    def row_id(self) -> str:
        return row_id_of(self.id, self.segments)


class Listed(NamedTuple):
    """What reading a record takes of its Entry. It is made in a tenth of the time."""

    facts: ClipFacts
    id: str
    shard: int
    offset: int
    length: int
    checksum: int
    outline_length: int
    outline_checksum: int
    label: tuple[int, ...]
    part_places: tuple[int, ...]
    source: str


def example_length(entry: Entry | Listed) -> int:
    """Return the length of a record's head, parts and media."""
    return entry.length - tfrecord.HEADER - tfrecord.FOOTER - entry.outline_length


def head_hash(head: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(head) >> 1


def part_checksum(part: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(part) >> 32


def part_places(record: bytes, stop: int, lengths: Sequence[int]) -> tuple[int, ...]:
    """Return `Entry.part_places` for parts of these lengths, the last of which ends at `stop`."""
    edges = pairwise(accumulate(lengths, initial=stop - sum(lengths)))
    return tuple(each for start, end in edges for each in (start, end, part_checksum(memoryview(record)[start:end])))


def row_id_of(record_id: str, segments: int) -> str:
    return record_id.rpartition("#")[0] if segments else record_id


_TEXTS = pa.list_(pa.string())
_PART = pa.struct({"name": pa.string(), "fingerprint": pa.string(), "length": pa.int64(), "notes": _TEXTS})
_TYPES: dict[object, Any] = {int: pa.int64(), int | None: pa.int64(), str: pa.string(), str | None: pa.string()}
_TYPES |= {bool: pa.bool_(), float: pa.float64(), bytes: pa.binary(), tuple[str, ...]: _TEXTS}
_TYPES |= {tuple[int, ...]: pa.list_(pa.int64()), tuple[PartEntry, ...]: pa.list_(_PART)}
COLUMNS = [each for kind in (Entry, ClipFacts) for each in dataclasses.fields(kind) if each.type in _TYPES]
SCHEMA = pa.schema({each.name: _TYPES[each.type] for each in COLUMNS})
"""The columns of every index. Any further column is a score, in float64."""

_FACTS = [each.name for each in dataclasses.fields(ClipFacts)]
_OWN = [name for name in SCHEMA.names if name not in _FACTS]
_own_values, _fact_values = attrgetter(*_OWN), attrgetter(*_FACTS)
_PARTS, _BEFORE_FACTS = _OWN.index("parts"), _OWN.index("revision")

Line = tuple[Any, ...]
"""An entry as the values of SCHEMA's columns, and then its scores. It costs a tenth as much to make and to pickle."""


def getter(*names: str) -> Callable[[Line], Any]:
    """Return the function that gives one column of a line, or a tuple of several."""
    return itemgetter(*map(SCHEMA.names.index, names))


def to_line(entry: Entry) -> Line:
    own = [*_own_values(entry), *_fact_values(entry.facts), dict(entry.scores)]
    own[_PARTS] = [
        {"name": p.name, "fingerprint": p.fingerprint, "length": p.length, "notes": p.notes} for p in entry.parts
    ]
    return tuple(own)


def to_entry(line: Line) -> Entry:
    values: list[Any] = [tuple(value) if type(value) is list else value for value in line]
    values[_PARTS] = tuple(PartEntry(**part | {"notes": tuple(part["notes"])}) for part in line[_PARTS])
    facts, values[len(_OWN) : -1] = ClipFacts(*values[len(_OWN) : -1]), []
    values.insert(_BEFORE_FACTS, facts)
    return Entry(*values)


def to_table(lines: Sequence[Line]) -> Any:
    *columns, scores = zip(*lines, strict=True) if lines else [()] * (len(SCHEMA) + 1)
    table = pa.Table.from_arrays(
        [pa.array(c, each.type) for c, each in zip(columns, SCHEMA, strict=True)], schema=SCHEMA
    )
    for name in sorted({name for own in scores for name in own}):
        table = table.append_column(name, pa.array([own.get(name) for own in scores], pa.float64()))
    return table


def _values(column: Any) -> list[Any]:
    """Like `to_pylist`, which makes an object of its own for every value first. A list that is null is empty."""
    if not pa.types.is_list(column.type):
        return list(column.to_pylist() if column.null_count else column.to_numpy(zero_copy_only=False).tolist())
    if column.null_count or pa.types.is_struct(column.type.value_type):
        return [value or [] for value in column.to_pylist()]
    items, ends = _values(column.values), column.offsets.to_numpy().tolist()
    return [items[start:end] for start, end in pairwise(ends)]


def rows_of_table(table: Any) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches():
        yield from zip(*map(_values, batch.columns), strict=True)


def to_lines(table: Any) -> list[Line]:
    """Return the rows of a table that has all of SCHEMA's columns."""
    lines, names = rows_of_table(table.select(SCHEMA.names)), [n for n in table.column_names if n not in SCHEMA.names]
    if not names:
        return [(*line, {}) for line in lines]
    scores = (
        {n: v for n, v in zip(names, row, strict=True) if v is not None} for row in rows_of_table(table.select(names))
    )
    return [(*line, own) for line, own in zip(lines, scores, strict=True)]


def to_entries(table: Any) -> list[Entry]:
    return list(map(to_entry, to_lines(table)))
