"""A vector a step, as AudioSet's release stores its embeddings: a byte for each value from -2 to 2."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.notes import Note
from clipshard.records.array_type import ArrayType
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed

_LIMIT = 2
_MANY = 0.1
"""The share of a clip's values that must be clipped for a note. Values with a deviation of 1 lose 5%."""

LEVELS = (np.arange(256) * 4 / 255 + 4 / 512 - 2).astype(np.float32)
"""The value that each byte stands for. Quantising rounds down, and this is YouTube-8M's way back."""


def quantize(values: Any) -> NDArray[np.uint8]:
    clipped = np.clip(np.asarray(values, np.float64), -_LIMIT, _LIMIT)
    return ((clipped + _LIMIT) * 255 / (2 * _LIMIT)).astype(np.uint8)


class AudioSet(ArrayType):
    def checked(self, field: Field, value: Any, facts: ClipFacts) -> Any:
        array = super().checked(field, value, facts)
        if array.ndim != 2:
            raise ValueError(f"has the shape {list(array.shape)}, and layout: audioset needs a vector a second")
        return array

    def notes(self, value: Any) -> Sequence[Note]:
        beyond = np.abs(value) > _LIMIT
        return (Note.CLIPPED_VALUES,) if beyond.sum() > _MANY * beyond.size else ()

    def store(self, example: Any, field: Field, value: Any, facts: ClipFacts) -> None:
        steps = example.feature_lists.feature_list.add(key=field.key).value.feature
        for vector in quantize(value):
            steps.add().bytes_list.value.append(vector.tobytes())

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[Any]:
        stored = record.lists[field.key]
        vectors = [step.bytes_list.value[0] for step in (stored if steps is None else (stored[at] for at in steps))]
        (width,) = field.shape
        if any(len(vector) != width for vector in vectors):
            raise ValueError(f"a step of {field.key} does not have {width} bytes")
        levels = np.frombuffer(b"".join(vectors), np.uint8).reshape(len(vectors), width or 0)
        return LEVELS[levels].astype(field.dtype, copy=False)
