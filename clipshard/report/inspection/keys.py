"""Sums up the keys, types and shapes of any SequenceExamples."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

Range = tuple[int, int]
"""The least and the most."""

_TYPES = {"bytes_list": "bytes", "float_list": "float", "int64_list": "int64"}
_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG", b"fLaC": "FLAC"}
_EXAMPLE_VALUES, _LONGEST_TEXT = 3, 1000


@dataclass
class Key:
    key: str
    where: str
    """`context` or `list`."""
    types: list[str] = field(default_factory=list)
    records: int = 0
    steps: Range | None = None
    values: Range | None = None
    """In a context feature, or in one step of a list."""
    bytes_per_value: Range | None = None
    example: list[Any] = field(default_factory=list)
    """The first few values that were seen."""

    def add(self, features: Sequence[Any]) -> None:
        self.records += 1
        if self.where == "list":
            self.steps = _widened(self.steps, [len(features)])
        for feature in features:
            kind = next((kind for kind in _TYPES if feature.HasField(kind)), None)
            values = getattr(feature, kind).value if kind else ()
            self.values = _widened(self.values, [len(values)])
            if kind and _TYPES[kind] not in self.types:
                self.types.append(_TYPES[kind])
            if kind == "bytes_list":
                self.bytes_per_value = _widened(self.bytes_per_value, map(len, values))
            self.example = self.example or [_shown(value) for value in values[:_EXAMPLE_VALUES]]


def _widened(known: Range | None, numbers: Iterable[int]) -> Range | None:
    both = [*(known or ()), *numbers]
    return (min(both), max(both)) if both else None


def _shown(value: bytes | float | int) -> str | float | int:
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)  # JSON has no NaN.
    if isinstance(value, int):
        return value
    if len(value) <= _LONGEST_TEXT and b"\0" not in value:
        try:
            return value.decode()
        except UnicodeDecodeError:
            pass
    if value[4:8] == b"ftyp":
        return "<MP4>"
    return "<" + next((name for start, name in _SIGNATURES.items() if value.startswith(start)), "binary") + ">"


class KeyTally:
    def __init__(self) -> None:
        self._keys: dict[tuple[str, str], Key] = {}

    def add(self, context: dict[str, Any], lists: dict[str, Any]) -> None:
        """Take one record, as `parse_example` gives it."""
        for where, features in (("context", {key: [value] for key, value in context.items()}), ("list", lists)):
            for key, steps in features.items():
                self._keys.setdefault((where, key), Key(key, where)).add(steps)

    def result(self) -> list[Key]:
        return [self._keys[place] for place in sorted(self._keys)]
