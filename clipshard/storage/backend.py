"""What a kind of storage must offer."""

import errno
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple, Protocol


class FileInfo(NamedTuple):
    """A file's size, and a text that changes when its size, modification time or etag does."""

    size: int
    version: str


class UnreadableError(PermissionError):
    """One file is there and can't be read, through no fault of the storage. `strerror` says why, and what to do."""

    @classmethod
    def at(cls, path: str, why: str) -> "UnreadableError":
        return cls(errno.EACCES, why, path)


class Backend(Protocol):
    """Paths are whole (`s3://bucket/key`) and literal: nothing is a pattern.

    A path with no file raises FileNotFoundError. A local one that is no regular file or is closed to
    this user raises IsADirectoryError or PermissionError, and an object that its bucket can't serve raises
    UnreadableError. Any other fault raises StorageError, after retries where they can help. All methods are safe to
    call from several threads.
    """

    def stat(self, path: str) -> FileInfo: ...

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        """Return `length` bytes from `offset` on: fewer at the file's end, and all if it is None."""

    def open(self, path: str) -> BinaryIO:
        """Return a seekable reader that fetches about what is read from it."""

    def write(self, path: str, data: bytes, durable: bool) -> None:
        """Create or replace a file, and its folder, so that nobody sees half of it."""

    def write_all(self, path: str, pieces: Iterable[bytes]) -> None:
        """Do the same, durably, and hold only a few megabytes of the file at a time."""

    def set_aside(self, source: str, target: str) -> None: ...

    def move(self, source: str, target: str) -> None:
        """Create or replace `target` in one step, then remove `source`."""

    def delete(self, path: str) -> None:
        """Remove a file if it is there."""

    def delete_tree(self, folder: str) -> None:
        """Remove a folder with all that it holds, if it is there."""

    def names(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, those of folders ending in `/`; none if it is missing."""
