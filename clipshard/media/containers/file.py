"""A video's bytes, wherever they lie."""

import os
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO, TypeVar, cast

from clipshard import heartbeat, storage
from clipshard.errors import StorageError, VideoError
from clipshard.storage.backend import UnreadableError
from clipshard.storage.local import writing

T = TypeVar("T")
Piece = bytes | range
"""Bytes, or their positions in a file."""

SMALL_FILE = 8 * 2**20
"""A file of this size is cheap to read, wherever it lies."""
_COPY_BLOCK = 8 * 2**20
_SEARCH_BLOCK = 2**20
_SMALL_READ = 4096
"""Headers are read a few bytes at a time, so this many are fetched and kept."""
_LONGEST_MATCH = 64


@lru_cache(maxsize=16)
def _learnt(identity: Hashable) -> dict[Hashable, Any]:
    """`identity` is equal for two openings only if they are of one file, which has not changed."""
    return {}


class VideoFile:
    """A file's bytes, for any number of readers."""

    def __init__(self, file: BinaryIO, local_path: str | None = None) -> None:
        self._file, self._local_path = file, local_path
        self._kept = 0, b""
        with heartbeat.waiting_for_storage():
            self.size = file.seek(0, os.SEEK_END)
        self._known: dict[Hashable, Any] = {}
        if local_path:
            status = os.stat(local_path)
            self._known = _learnt((status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))

    @classmethod
    def open(cls, location: str) -> "VideoFile":
        try:
            with heartbeat.waiting_for_storage():
                file = cls(storage.open_file(location), storage.local_path(location))
                if not file._local_path and file.size > SMALL_FILE:
                    file._known = _learnt((location, storage.stat(location)))
                return file
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise VideoError.of_path(location, error) from None

    def remembered(self, question: Hashable, find_out: Callable[[], T]) -> T:
        """Return what this process has learnt of the file, to spare its next clips the reading."""
        if question not in self._known:
            self._known[question] = find_out()
        return cast(T, self._known[question])

    def read(self, offset: int, length: int) -> bytes:
        if length <= 0 or not 0 <= offset < self.size:
            return b""
        if length >= _SMALL_READ:
            return self._fetch(offset, length)
        start, data = self._kept
        if not start <= offset <= min(offset + length, self.size) <= start + len(data):
            start, data = self._kept = offset, self._fetch(offset, _SMALL_READ)
        return data[offset - start : offset - start + length]

    def find(self, pattern: re.Pattern[bytes], start: int) -> int:
        """Return where a short pattern first occurs from `start` on, or else the file's size."""
        length = 2 * _LONGEST_MATCH
        while data := self.read(start, length + _LONGEST_MATCH):
            if (found := pattern.search(data)) and found.start() < length:
                return start + found.start()
            start, length = start + length, min(8 * length, _SEARCH_BLOCK)
        return self.size

    def _fetch(self, offset: int, length: int) -> bytes:
        with heartbeat.waiting_for_storage():
            try:
                self._file.seek(offset)
                return self._file.read(length)
            except UnreadableError as error:
                raise VideoError.of_path(error.filename, error) from None
            except OSError as error:
                raise StorageError(f"Could not read a video: {error}.") from error

    @contextmanager
    def on_disk(self, size: int) -> Iterator[str]:
        """Yield a whole path at which another program can read the first `size` bytes."""
        if self._local_path and size == self.size:
            yield storage.absolute(self._local_path)
            return
        with tempfile.NamedTemporaryFile(prefix="clipshard-") as copy:
            with writing(copy.name):
                for offset in range(0, size, _COPY_BLOCK):
                    copy.write(self.read(offset, min(_COPY_BLOCK, size - offset)))
                copy.flush()
            yield copy.name

    def close(self) -> None:
        self._file.close()
