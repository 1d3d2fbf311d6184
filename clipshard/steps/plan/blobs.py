"""References to a record's parts. They travel through the graph, and the bytes stay in storage."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from clipshard import storage
from clipshard.dataset.entries import Entry
from clipshard.errors import DatasetError, StorageError
from clipshard.flow import pickled_by_values
from clipshard.records import tfrecord


class DamagedRecord(DatasetError):
    """A published record was taken for intact, since its shard's version was unchanged, and is not."""


@pickled_by_values
@dataclass(frozen=True, slots=True)
class StagedBlob:
    """Bytes in a file of the work folder."""

    path: str
    offset: int
    length: int
    checksum: int

    def load(self) -> bytes:
        try:
            data = storage.read(self.path, self.offset, self.length)
        except FileNotFoundError:
            raise StorageError(f"The staged clip {self.path} is gone. Run the same command again.") from None
        if tfrecord.checksum(data) != self.checksum:
            raise StorageError(f"The staged clip {self.path} was damaged. Run the same command again.")
        return data


@pickled_by_values
@dataclass(frozen=True, slots=True)
class PublishedRecord:
    path: str
    offset: int
    length: int
    """With its framing."""
    checksum: int
    head_hash: int
    outline_length: int = 0
    outline_checksum: int = 0
    part_places: tuple[int, ...] = ()
    kept_path: str = ""
    """For a reader: where the shard lies once a rebuild has replaced it."""

    @classmethod
    def of(cls, path: str, entry: Entry, kept_path: str = "") -> "PublishedRecord":
        place = entry.offset, entry.length, entry.checksum, entry.head_hash
        return cls(path, *place, entry.outline_length, entry.outline_checksum, entry.part_places, kept_path)

    def load(self) -> bytes:
        try:
            return self.read(partial(storage.read, self.path))
        except DamagedRecord as error:
            if not self.kept_path:
                raise
            if not storage.exists(self.kept_path):
                raise DamagedRecord(f"{error} Or the split was rebuilt, and this version is no longer kept.") from None
        return self.read(partial(storage.read, self.kept_path))

    def read(self, read: Callable[[int, int], bytes]) -> bytes:
        where = f"{self.path}, the record at byte {self.offset},"
        try:
            return tfrecord.unframe(read(self.offset, self.length), where, self.checksum)
        except FileNotFoundError:
            raise DamagedRecord(f"{self.path} is missing.") from None
        except DatasetError as error:
            raise DamagedRecord(str(error)) from None


@pickled_by_values
@dataclass(frozen=True, slots=True)
class PublishedBlob:
    """Bytes inside a published record."""

    record: PublishedRecord
    start: int
    length: int


@dataclass(frozen=True)
class HeldBlob:
    data: bytes

    @property
    def length(self) -> int:
        return len(self.data)

    def load(self) -> bytes:
        return self.data


class OwnBlob(Protocol):
    """Bytes that share no record with others, such as a StagedBlob."""

    @property
    def length(self) -> int: ...

    def load(self) -> bytes: ...


Blob = OwnBlob | PublishedBlob


def load_all(blobs: Iterable[Blob]) -> list[bytes | memoryview]:
    """Return each blob's bytes. A record that holds several is read once."""
    records: dict[PublishedRecord, memoryview] = {}
    loaded: list[bytes | memoryview] = []
    for blob in blobs:
        if not isinstance(blob, PublishedBlob):
            loaded.append(blob.load())
            continue
        if blob.record not in records:
            records[blob.record] = memoryview(blob.record.load())
        loaded.append(records[blob.record][blob.start : blob.start + blob.length])
    return loaded
