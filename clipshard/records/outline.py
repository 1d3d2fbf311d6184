"""The end of a large record, by which a reader fetches and checks only the bytes that it needs.

An outline has a copy of each short value, the place of each long one and of each image, and a checksum for each block
of the record. The index has the outline's length and checksum. It is a field that SequenceExample does not define, so
every other parser steps over it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import xxhash

from clipshard.records import lazy
from clipshard.records.protos import BytesList, Parsed, message_classes

LEAST_RECORD_BYTES = 256 * 1024
"""A smaller record is fetched sooner whole than in two requests."""
_BLOCK, _CHECKSUM_BYTES = 16 * 1024, 4
_MOST_GAP = 4 * _BLOCK
"""So many bytes between two wanted ranges cost less than another request."""
_TAG = bytes([15 << 3 | 2])

_CLASSES = message_classes(
    {
        "Entries": [("entry", "bytes[]")],
        "Example": [("context", "Entries"), ("lists", "Entries")],
        "Place": [
            ("key", "string"),
            ("is_list", "bool"),
            ("start", "uint64"),
            ("stop", "uint64"),
            ("steps", "uint64[]"),
        ],
        "Outline": [("short_values", "bytes"), ("places", "Place[]"), ("checksums", "bytes")],
    }
)


def _checksums(data: memoryview) -> bytes:
    """Return those of bytes that begin with a block."""
    digest = xxhash.xxh3_64_digest
    return b"".join([digest(data[at : at + _BLOCK])[:_CHECKSUM_BYTES] for at in range(0, len(data), _BLOCK)])


def _joined_checksums(pieces: Iterable[memoryview]) -> bytes:
    """Return the checksums of pieces end to end, and copy only the blocks that lie across two."""
    found, begun = [], b""
    for piece in pieces:
        first = -len(begun) % _BLOCK
        if len(begun := begun + piece[:first]) % _BLOCK == 0:
            stop = len(piece) - (len(piece) - first) % _BLOCK
            found += [_checksums(memoryview(begun)), _checksums(piece[first:stop])]
            begun = bytes(piece[stop:])
    return b"".join([*found, _checksums(memoryview(begun))])


def needs_outline(parts: Sequence[bytes | memoryview]) -> bool:
    return sum(map(len, parts)) >= LEAST_RECORD_BYTES


def outline_of(parts: Sequence[bytes | memoryview]) -> bytes:
    """Return what a shard has after the record that these SequenceExamples make, within its framing."""
    views, offset = [memoryview(part) for part in parts], 0
    short, outline = _CLASSES["Example"](), _CLASSES["Outline"](checksums=_joined_checksums(views))
    for view in views:
        for is_list, first, last in _entries(view):
            if last - first <= lazy.SHORT_BYTES:
                (short.lists if is_list else short.context).entry.append(bytes(view[first:last]))
                continue
            key, start, stop = lazy.key_and_value(view, first, last)
            steps = lazy.step_lengths(view, start, stop) if is_list else []
            outline.places.add(key=key, is_list=is_list, start=offset + start, stop=offset + stop, steps=steps)
        offset += len(view)
    outline.short_values = short.SerializeToString()
    return _TAG + bytes(BytesList(value=[outline.SerializeToString()]).SerializeToString())[1:]


def _entries(example: memoryview) -> Iterator[tuple[bool, int, int]]:
    for number, begin, end in lazy.members(example, 0, len(example)):
        for _, first, last in lazy.members(example, begin, end):
            yield number == lazy.LISTS, first, last


Read = Callable[[int, int, Callable[[memoryview], bytes], bytes], memoryview]
"""Returns a record's bytes from a start to a stop, for which a function of checksums must give an expected value."""
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def parse_outlined(outline: bytes | memoryview, length: int, read: Read, each: Map = map) -> Parsed:
    """Return what `parse_lazily` does for a record of this length, less its outline. `each` makes several reads."""
    ((_, begin, end),) = lazy.members(view := memoryview(outline), 0, len(view))
    found = _CLASSES["Outline"].FromString(view[begin:end])
    parsed, fetch = lazy.parse_lazily(found.short_values), _Blocks(found.checksums, length, read, each).fetch
    for place in found.places:
        where = lazy.ByteRange(fetch, place.start, place.stop)
        if place.is_list:
            parsed.lists[place.key] = lazy.LazyList(where, partial(list, place.steps))
        else:
            parsed.context[place.key] = lazy.LongFeature(where)
    return parsed


class _Blocks:
    """Fetches whole blocks of one record, and keeps them."""

    def __init__(self, checksums: bytes, length: int, read: Read, each: Map) -> None:
        self._checksums, self._length, self._read, self._each = checksums, length, read, each
        self._held: dict[int, tuple[int, memoryview]] = {}
        """For each block's number, the start and the bytes of the run that it came in."""

    def fetch(self, ranges: Sequence[tuple[int, int]]) -> list[memoryview]:
        runs: list[list[int]] = []
        for start, stop in ranges:
            if self._find(start, stop) is not None:
                continue
            first, last = start - start % _BLOCK, min(stop + -stop % _BLOCK, self._length)
            if runs and runs[-1][0] <= first <= runs[-1][1] + _MOST_GAP:
                runs[-1][1] = max(last, runs[-1][1])
            else:
                runs.append([first, last])
        for (first, last), data in zip(runs, (self._each if runs[1:] else map)(self._run, runs), strict=True):
            self._held |= dict.fromkeys(range(first // _BLOCK, -(-last // _BLOCK)), (first, data))
        # A new run may have taken the place of a longer one in which an earlier range was found.
        found = [self._find(start, stop) for start, stop in ranges]
        return [self.fetch([each])[0] if data is None else data for each, data in zip(ranges, found, strict=True)]

    def _find(self, start: int, stop: int) -> memoryview | None:
        first, data = self._held.get(start // _BLOCK) or (start, memoryview(b""))
        return data[start - first : stop - first] if stop <= first + len(data) else None

    def _run(self, run: list[int]) -> memoryview:
        expected = self._checksums[run[0] // _BLOCK * _CHECKSUM_BYTES : -(-run[1] // _BLOCK) * _CHECKSUM_BYTES]
        return self._read(run[0], run[1], _checksums, expected)
