"""A published split, opened for reading."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from clipshard import storage
from clipshard.dataset.description import Description, is_foreign, read_description, split_names
from clipshard.dataset.entries import Entry, head_hash
from clipshard.dataset.index import Index, read_loose
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError
from clipshard.records import tfrecord
from clipshard.records.record_format import Contents, RecordFormat
from clipshard.storage.threads import parallel_map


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

    def table(self, columns: Sequence[str] | None = None) -> Any:
        with self.index() as index:
            return index.table(columns)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        with self.index() as index:
            yield from index.tables(columns)

    def dropped_tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Yield the index's columns for the dropped clips, a few thousand clips at a time."""
        if self.description.num_dropped:
            yield read_loose(self.paths.dropped_index, columns)

    def batches(self, size: int) -> Iterator[list[Entry]]:
        """Yield all entries in order, so many at a time."""
        with self.index() as index:
            entries = chain.from_iterable(map(index.of_shard, range(len(self.description.shards))))
            while batch := list(islice(entries, size)):
                yield batch

    def shard_path(self, number: int) -> str:
        return self.paths.file(self.description.shards[number].name)

    def where(self, entry: Entry) -> str:
        return f"{self.shard_path(entry.shard)}, record {entry.id!r} at byte {entry.offset}"

    def record(self, entry: Entry) -> bytes:
        return tfrecord.unframe(self.read(entry.shard, entry.offset, entry.length), self.where(entry), entry.checksum)

    def contents(self, entry: Entry, record: bytes | None = None) -> Contents:
        return self.format.read(self.record(entry) if record is None else record, entry.facts, self.where(entry))

    def heads(self, entries: Sequence[Entry]) -> Iterator[Contents]:
        """Yield what the manifest gave these records, without reading the rest of them."""
        return parallel_map(lambda entry: self.contents(entry, self._head(entry)), entries, self.paths.output)

    def label_names(self, entry: Entry, contents: Contents) -> list[str]:
        """A layout that has no place for names gets those of the description."""
        return contents.labels or [self.description.label_names[number] for number in entry.label]

    def read(self, shard: int, offset: int, length: int) -> bytes:
        try:
            return storage.read(self.shard_path(shard), offset, length)
        except FileNotFoundError:
            raise DatasetError(f"{self.shard_path(shard)} is missing.") from None

    def _head(self, entry: Entry) -> bytes:
        rest = tfrecord.HEADER + sum(part.length for part in entry.parts) + entry.media_length + tfrecord.FOOTER
        head = self.read(entry.shard, entry.offset + tfrecord.HEADER, entry.length - rest)
        if head_hash(head) != entry.head_hash:
            raise DatasetError(f"{self.where(entry)} is damaged, or the split was rebuilt meanwhile.")
        return head


def all_splits(output_path: str | os.PathLike[str]) -> dict[str, Split | DatasetError]:
    """Return a folder's splits in the order of their names, or for one that is not whole, why."""
    output, found = storage.absolute(os.path.expanduser(output_path)), dict[str, Split | DatasetError]()
    for name in split_names(output):
        try:
            found[name] = Split.open(output, name)
        except DatasetError as error:
            if not is_foreign(SplitPaths(output, name), error):
                found[name] = error
    return found
