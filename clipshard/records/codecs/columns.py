"""A manifest's context and number columns, each under its own name in the context."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, get_texts


class HeadCodec:
    """Reads a field of the head. The layout writes those, from the row, and each has one value a clip."""

    def store(self, example: Any, field: Field, value: Any, times_us: Sequence[int]) -> None:
        raise TypeError(f"{field.name} comes from the manifest, so only the layout writes it.")

    def length(self, record: Parsed, field: Field) -> int:
        return 1


class TextCodec(HeadCodec):
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> str:
        if not (values := get_texts(record.context, field.key)):
            raise KeyError(field.key)
        return values[0]


class NumbersCodec(HeadCodec):
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[np.float32]:
        values = np.array(record.context[field.key].float_list.value, np.float32)
        return values if field.shape else values.reshape(())
