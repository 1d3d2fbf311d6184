"""A published split, opened for reading."""

import os
from dataclasses import dataclass
from functools import cached_property

from clipshard import storage
from clipshard.dataset.description import Description, read_description
from clipshard.dataset.entries import Entry
from clipshard.dataset.index import Index
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError
from clipshard.records import tfrecord
from clipshard.records.record_format import Contents, RecordFormat


@dataclass(frozen=True)
class Split:
    """Every record is checked against the index, so a rebuild under a reader raises and never serves a mixture."""

    paths: SplitPaths
    description: Description

    @classmethod
    def open(cls, output_path: str | os.PathLike[str], name: str) -> "Split":
        paths = SplitPaths(storage.absolute(os.path.expanduser(output_path)), name)
        return cls(paths, read_description(paths))

    @cached_property
    def format(self) -> RecordFormat:
        return self.description.record_format

    def index(self) -> Index:
        return Index(self.paths, self.description)

    def shard_path(self, number: int) -> str:
        return self.paths.file(self.description.shards[number].name)

    def where(self, entry: Entry) -> str:
        return f"{self.shard_path(entry.shard)}, record {entry.id!r} at byte {entry.offset}"

    def record(self, entry: Entry) -> bytes:
        try:
            framed = storage.read(self.shard_path(entry.shard), entry.offset, entry.length)
        except FileNotFoundError:
            raise DatasetError(f"{self.shard_path(entry.shard)} is missing.") from None
        return tfrecord.unframe(framed, self.where(entry), entry.checksum)

    def contents(self, entry: Entry, record: bytes | None = None) -> Contents:
        return self.format.read(self.record(entry) if record is None else record, entry.facts, self.where(entry))
