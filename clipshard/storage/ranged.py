"""Seekable files on top of ranged requests, or of a part of another file."""

import errno
import io
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, BinaryIO, cast

BLOCK = 64 * 1024
LEAST_AHEAD = 2
MOST_AHEAD = 64
MOST_CACHED = 256
"""These three count blocks."""


def open_ranged(fetch: Callable[[int, int], bytes], size: int) -> BinaryIO:
    """Return a reader of `size` bytes. `fetch(offset, length)` must return just those bytes, or raise."""
    return cast(BinaryIO, _RangedReader(fetch, size))


def open_part(file: BinaryIO, start: int, size: int) -> BinaryIO:
    """Return a reader of the `size` bytes of `file` from `start` on. Closing it closes `file`."""
    return cast(BinaryIO, _PartReader(file, start, size))


class _Reader(io.BufferedIOBase):
    """Keeps the position in a file of known size."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0

    def _between(self, position: int, end: int) -> bytes:
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Seek before the start of the file")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        if self.closed:
            raise ValueError("read of closed file")
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        data = self._between(self._position, end) if self._position < end else b""
        self._position += len(data)
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(BLOCK if size < 0 else size)


class _PartReader(_Reader):
    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        super().__init__(size)
        self._file, self._start = file, start

    def _between(self, position: int, end: int) -> bytes:
        self._file.seek(self._start + position)
        return self._file.read(end - position)

    def close(self) -> None:
        self._file.close()
        super().close()


class _RangedReader(_Reader):
    """Reads ahead by half of what was read in a row, so requests are few and a third at most is wasted."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        super().__init__(size)
        self._fetch = fetch
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        # Streaks are kept by where they end because a file's sound and picture may be read in turns, far apart.
        self._streaks: OrderedDict[int, int] = OrderedDict()

    def _between(self, position: int, end: int) -> bytes:
        pieces = []
        while position < end:
            number, skip = divmod(position, BLOCK)
            if number not in self._blocks:
                self._load(number, (end - 1) // BLOCK + 1 - number)
            self._blocks.move_to_end(number)
            pieces.append(self._blocks[number][skip : skip + end - position])
            position += len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        self._blocks.clear()
        super().close()

    def _load(self, first: int, needed: int) -> None:
        streak = self._streaks.pop(first, 0)
        most = min(max(needed, streak // 2, LEAST_AHEAD), MOST_AHEAD)
        count = next((ahead for ahead in range(1, most) if first + ahead in self._blocks), most)
        data = self._fetch(first * BLOCK, min(count * BLOCK, self._size - first * BLOCK))
        for offset in range(0, len(data), BLOCK):
            self._blocks[first + offset // BLOCK] = data[offset : offset + BLOCK]
        self._streaks[first + count] = streak + count
        _drop_oldest(self._blocks, MOST_CACHED)
        _drop_oldest(self._streaks, 16)


def _drop_oldest(items: OrderedDict[int, Any], keep: int) -> None:
    while len(items) > keep:
        items.popitem(last=False)
