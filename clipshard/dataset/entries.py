"""A row of the index, and the index's schema."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import xxhash

from clipshard.records.facts import ClipFacts


@dataclass(frozen=True, slots=True)
class PartEntry:
    """One derived part of a record."""

    name: str
    fingerprint: str
    length: int
    notes: tuple[str, ...] = ()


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
    scores: Mapping[str, float] = field(default_factory=dict)

    @property
    def row_id(self) -> str:
        return row_id_of(self.id, self.segments)


def head_hash(head: bytes) -> int:
    return xxhash.xxh3_64_intdigest(head) >> 1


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


def to_table(entries: Sequence[Entry]) -> Any:
    columns = {name: [getattr(entry, name) for entry in entries] for name in _OWN}
    columns |= {name: [getattr(entry.facts, name) for entry in entries] for name in _FACTS}
    columns["parts"] = [list(map(dataclasses.asdict, parts)) for parts in columns["parts"]]
    table = pa.Table.from_pydict(columns, SCHEMA)
    for name in sorted({name for entry in entries for name in entry.scores}):
        table = table.append_column(name, pa.array([entry.scores.get(name) for entry in entries], pa.float64()))
    return table


def to_entries(table: Any) -> list[Entry]:
    """Return the rows of a table that has all of SCHEMA's columns."""

    def values(name: str) -> list[Any]:
        found: list[Any] = table[name].to_pylist()
        if name == "parts":
            return [
                tuple(PartEntry(**part | {"notes": tuple(part["notes"])}) for part in parts or ()) for parts in found
            ]
        return [tuple(value or ()) for value in found] if pa.types.is_list(SCHEMA.field(name).type) else found

    def rows(names: list[str]) -> Iterable[dict[str, Any]]:
        return (dict(zip(names, row, strict=True)) for row in zip(*map(values, names), strict=True))

    scores = {name: table[name].to_pylist() for name in table.column_names if name not in SCHEMA.names}
    return [
        Entry(
            **own,
            facts=ClipFacts(**facts),
            scores={name: column[at] for name, column in scores.items() if column[at] is not None},
        )
        for at, (own, facts) in enumerate(zip(rows(_OWN), rows(_FACTS), strict=True))
    ]
