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


_NUMBERS = pa.list_(pa.int64())
_PARTS = pa.list_(
    pa.struct(
        [("name", pa.string()), ("fingerprint", pa.string()), ("length", pa.int64()), ("notes", pa.list_(pa.string()))]
    )
)

_COLUMNS = {
    "id": pa.string(),
    **dict.fromkeys(("shard", "offset", "length", "checksum"), pa.int64()),
    "label": _NUMBERS,
    **dict.fromkeys(("source", "source_version"), pa.string()),
    **dict.fromkeys(("row", "row_start_us", "row_end_us", "segment", "segments"), pa.int64()),
    **dict.fromkeys(("head_hash", "media_length", "start_us", "end_us"), pa.int64()),
    "clamped": pa.bool_(),
    **dict.fromkeys(("frames", "height", "width"), pa.int64()),
    "frame_rate": pa.float64(),
    **dict.fromkeys(("sample_rate", "num_samples"), pa.int64()),
    "has_audio": pa.bool_(),
    **dict.fromkeys(("source_height", "source_width"), pa.int64()),
    "timestamps": _NUMBERS,
    "frame_times": pa.binary(),
    **dict.fromkeys(("flip_rows", "flip_columns", "transpose"), pa.bool_()),
    **dict.fromkeys(("uncropped_height", "uncropped_width"), pa.int64()),
    "notes": pa.list_(pa.string()),
    "revision": pa.int64(),
    "parts": _PARTS,
    **dict.fromkeys(("dropped_by", "transform_inputs"), pa.string()),
}
SCHEMA = pa.schema(_COLUMNS)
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
