"""Parses only those values of a record that are asked for, and fetches only their bytes.

A reader that wants 16 frames of 100 would otherwise have protobuf copy all of them, and the sound four times. Here a
long value stays a ByteRange of the record, which may be in memory or still in its shard (see `outline.py`). The
functions at the end take any parsed record, lazy or not.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from clipshard.records.protos import Parsed, SequenceExample, get_floats

Fetch = Callable[[Sequence[tuple[int, int]]], list[memoryview]]
"""Returns a record's bytes between each of some starts and stops, which rise."""

_Features: Any = type(SequenceExample().context)
_Feature: Any = type(_Features().feature.add().value)
_FeatureList: Any = type(SequenceExample().feature_lists.feature_list.add().value)

SHORT_BYTES = 4096
"""A value of this size, such as a label or the timestamps, is not worth finding on its own."""
_LEAST_STEP_BYTES = 512
CONTEXT, LISTS = 1, 2
_LENGTH_DELIMITED, _BYTES_LIST = 2, 1
_FLOAT_BYTES = 4


def members(record: memoryview, at: int, end: int) -> list[tuple[int, int, int]]:
    """Return the number, start and stop of a message's fields. In the records that we write, each has a length."""
    found = []
    while at < end:
        tag, length, shift, byte = record[at], 0, 0, 128
        while byte > 127 and (at := at + 1) < end:
            byte = record[at]
            length, shift = length | (byte & 127) << shift, shift + 7
        start, at = at + 1, at + 1 + length
        if tag & 7 != _LENGTH_DELIMITED or at > end:
            raise ValueError("it is not a SequenceExample")
        found.append((tag >> 3, start, at))
    return found


def key_and_value(record: memoryview, start: int, stop: int) -> tuple[str, int, int]:
    """Return the key of a map's entry, and the start and stop of its value."""
    key, value = b"", (stop, stop)
    for number, first, last in members(record, start, stop):
        if number == 1:
            key = record[first:last].tobytes()
        else:
            value = first, last
    return key.decode(), *value


def step_lengths(record: memoryview, start: int, stop: int) -> list[int]:
    """Return the bytes that each step of a list takes if those are files, such as images, and else nothing."""
    header = 2
    while start + header < stop and record[start + header - 1] > 127:
        header += 1
    if header == 2 or record[start + header] >> 3 != _BYTES_LIST:
        return []
    stops = [last for _, _, last in members(record, start, stop)]
    is_worth_it = stop - start >= _LEAST_STEP_BYTES * len(stops)
    return [last - first for first, last in zip([start, *stops], stops, strict=False)] if is_worth_it else []


def _wrapped(length: int) -> int:
    """Return how many bytes a field takes whose value has this length."""
    return length + 1 + (max(length.bit_length(), 1) + 6) // 7


def _unwrapped(length: int, times: int) -> int:
    """Return the length of the value in so many messages inside each other, each with one field or none."""
    for _ in range(times):
        size = 1  # Of the length.
        while length - 1 - size >= 1 << 7 * size:
            size += 1
        length = max(length - 1 - size, 0)
    return length


def _parse(kind: Any, message: bytes | memoryview) -> Any:
    try:
        return kind.FromString(message)
    except DecodeError as error:
        raise ValueError(f"it is not a SequenceExample ({error})") from None


class ByteRange:
    """Some of a record's bytes. Nothing is fetched until it is sliced."""

    __slots__ = ("fetch", "start", "stop")

    def __init__(self, fetch: Fetch, start: int, stop: int) -> None:
        self.fetch, self.start, self.stop = fetch, start, stop

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> memoryview:
        first, last, _ = part.indices(self.stop - self.start)
        return self.fetch([(self.start + first, self.start + last)])[0] if first < last else memoryview(b"")

    def unwrapped(self, times: int) -> "ByteRange":
        return ByteRange(self.fetch, self.stop - _unwrapped(len(self), times), self.stop)


Bytes = ByteRange | memoryview


class LongFeature:
    """Stands for one of protobuf's Features, which it fetches and parses on first use."""

    def __init__(self, place: ByteRange) -> None:
        self.place, self._parsed = place, None

    def __getattr__(self, name: str) -> Any:
        if self._parsed is None:
            self._parsed = _parse(_Feature, self.place[:])
        return getattr(self._parsed, name)


class LazyList(Sequence[Any]):
    """A feature list, whose items are protobuf's Features. `lengths` returns what `step_lengths` does."""

    def __init__(self, place: ByteRange, lengths: Callable[[], Sequence[int]]) -> None:
        self.place, self._lengths = place, lengths
        self._steps: Sequence[Any] | None = None

    @property
    def steps(self) -> Sequence[Any]:
        """The steps, or for files the range that each takes."""
        if self._steps is None:
            edges = list(accumulate(self._lengths(), initial=self.place.start))
            self._steps = list(map(range, edges, edges[1:])) or _parse(_FeatureList, self.place[:]).feature
        return self._steps

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Any]:
        return map(self._feature, self.steps)

    def __getitem__(self, step: Any) -> Any:
        found = self.steps[step]
        return list(map(self._feature, found)) if isinstance(step, slice) else self._feature(found)

    def _feature(self, step: Any) -> Any:
        if isinstance(step, range):
            return LongFeature(ByteRange(self.place.fetch, step.start, step.stop).unwrapped(1))
        return step


def parse_lazily(record: bytes | memoryview) -> Parsed:
    """Return what `parse_example` does. A malformed value raises ValueError when it is used."""
    view = memoryview(record)
    context: dict[str, Any] = {}
    lists = {}

    def fetch(ranges: Sequence[tuple[int, int]]) -> list[memoryview]:
        return [view[start:stop] for start, stop in ranges]

    def lazy_list(start: int, stop: int) -> LazyList:
        return LazyList(ByteRange(fetch, start, stop), lambda: step_lengths(view, start, stop))

    for number, begin, end in members(view, 0, len(view)):
        if number == CONTEXT and end - begin <= SHORT_BYTES:
            for entry in _parse(_Features, view[begin:end]).feature:
                context[entry.key] = entry.value
        elif number in (CONTEXT, LISTS):
            for _, first, last in members(view, begin, end):
                key, start, stop = key_and_value(view, first, last)
                if number == LISTS:
                    lists[key] = lazy_list(start, stop)
                else:
                    context[key] = LongFeature(ByteRange(fetch, start, stop))
    return Parsed(context, lists)


def ranges_of(data: Bytes, ranges: Sequence[tuple[int, int]]) -> list[memoryview]:
    """Return several slices, which rise, and fetch them together."""
    if not isinstance(data, ByteRange):
        return [data[start:stop] for start, stop in ranges]
    if ranges and ranges[-1][1] > len(data):
        raise IndexError(f"byte {ranges[-1][1]:,} of {len(data):,}")
    return data.fetch([(data.start + start, data.start + stop) for start, stop in ranges])


def feature_bytes(feature: Any) -> Bytes:
    """Return the value of a feature that has one bytes value."""
    return feature.place.unwrapped(2) if isinstance(feature, LongFeature) else memoryview(feature.bytes_list.value[0])


def step_bytes(steps: Sequence[Any], chosen: Sequence[int]) -> list[memoryview]:
    """Return the one bytes value of each chosen step. Their numbers never fall, and they are fetched together."""
    values = [feature_bytes(steps[step]) for step in chosen]
    ranges = [value for value in values if isinstance(value, ByteRange)]
    return ranges[0].fetch([(each.start, each.stop) for each in ranges]) if ranges else [each[:] for each in values]


def only_steps_floats(steps: Sequence[Any]) -> Bytes:
    """Return, as little-endian float32, the floats of a list that has one step."""
    return steps.place.unwrapped(3) if isinstance(steps, LazyList) else memoryview(get_floats(steps[0]))


def _row_stride(width: int) -> int:
    return _wrapped(_wrapped(_wrapped(_FLOAT_BYTES * width)))


def count_rows(steps: Sequence[Any], width: int) -> int:
    """Return the length of a list whose steps each have `width` floats."""
    if not (width and isinstance(steps, LazyList)):
        return len(steps)
    count, rest = divmod(len(steps.place), _row_stride(width))
    if rest:
        raise ValueError(f"it has a list whose steps do not have {width} floats each")
    return count


def float_rows(steps: Sequence[Any], width: int, chosen: Sequence[int] | None) -> NDArray[np.float32]:
    """Return some or all steps of such a list as [steps, width]. A range of a lazy list is a view of the record."""
    count = count_rows(steps, width)
    chosen = range(count) if chosen is None else chosen
    if not (width and len(chosen) and isinstance(steps, LazyList)):
        return np.frombuffer(b"".join(get_floats(steps[step]) for step in chosen), "<f4").reshape(len(chosen), width)
    is_range, stride = isinstance(chosen, range) and chosen.step > 0, _row_stride(width)
    first, last = (chosen[0], chosen[-1]) if is_range else (min(chosen), max(chosen))
    if not 0 <= first <= last < count:
        raise IndexError(f"step {last} of {count}")
    data, margin = steps.place[first * stride : (last + 1) * stride], stride - _FLOAT_BYTES * width
    rows: NDArray[np.float32] = np.ndarray((last + 1 - first, width), "<f4", data, margin, (stride, _FLOAT_BYTES))
    return rows[:: chosen.step] if isinstance(chosen, range) and is_range else rows[np.subtract(chosen, first)]
