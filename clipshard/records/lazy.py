"""Parses only those steps of a record that are asked for.

A reader that wants 16 frames of 100 would otherwise have protobuf copy all of them, and the sound four times. Here
long feature lists stay views of the record's bytes, and protobuf gets one step of them at a time.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from google.protobuf.message import DecodeError

from clipshard.records.protos import Parsed, SequenceExample, get_floats

_Features: Any = type(SequenceExample().context)
_Feature: Any = type(_Features().feature.add().value)
_FeatureList: Any = type(SequenceExample().feature_lists.feature_list.add().value)
_SHORT_LIST_BYTES = 16_000
"""Protobuf parses a list of this size, such as the timestamps, sooner than Python finds its steps."""
_LENGTH_DELIMITED = 2
_CONTEXT, _LISTS = 1, 2
_KEY, _VALUE = 1, 2
_FLOAT_LIST = 2


def _members(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the number and the bytes of each field. In the records that we write, every field has a length."""
    at, end = 0, len(message)
    while at < end:
        number, kind = divmod(message[at], 8)
        length = shift = 0
        more = True
        while more and (at := at + 1) < end:
            more, bits = message[at] > 127, message[at] & 127
            length, shift = length | bits << shift, shift + 7
        start, at = at + 1, at + 1 + length
        if kind != _LENGTH_DELIMITED or at > end:
            raise ValueError("it is not a SequenceExample")
        yield number, message[start:at]


def _parse(kind: Any, message: bytes | memoryview) -> Any:
    try:
        return kind.FromString(message)
    except DecodeError as error:
        raise ValueError(f"it is not a SequenceExample ({error})") from None


class _Steps(Sequence[Any]):
    """A feature list, whose items are protobuf's Features."""

    def __init__(self, message: memoryview) -> None:
        self._message = message

    @cached_property
    def views(self) -> list[memoryview]:
        return [view for _, view in _members(self._message)]

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, step: Any) -> Any:
        if isinstance(step, slice):
            return [_parse(_Feature, view) for view in self.views[step]]
        return _parse(_Feature, self.views[step])


def _steps(message: memoryview) -> Any:
    return _Steps(message) if len(message) > _SHORT_LIST_BYTES else _parse(_FeatureList, message).feature


def parse_lazily(record: bytes | memoryview) -> Parsed:
    """Return what `parse_example` does. A malformed step raises ValueError when it is used."""
    context: dict[str, Any] = {}
    lists = {}
    for number, part in _members(memoryview(record)):
        if number == _CONTEXT:
            features = _parse(_Features, part)
            context |= {entry.key: entry.value for entry in features.feature}
        elif number == _LISTS:
            for _, entry in _members(part):
                members = dict(_members(entry))
                lists[str(members.get(_KEY, b""), "utf-8")] = _steps(members.get(_VALUE, memoryview(b"")))
    return Parsed(context, lists)


def step_floats(steps: Sequence[Any], step: int) -> bytes | memoryview:
    """Return one step's floats as little-endian float32, with no copy if the list was parsed lazily."""
    if not isinstance(steps, _Steps):
        return get_floats(steps[step])
    float_list = dict(_members(steps.views[step])).get(_FLOAT_LIST, memoryview(b""))
    runs = [run for _, run in _members(float_list)]
    return runs[0] if len(runs) == 1 else b"".join(runs)
