"""A number column of the manifest: one float, or a list of them, under the column's own name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.records.array_type import ArrayType
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, floats


class Numbers(ArrayType):
    def store(self, example: Any, field: Field, value: Any, facts: ClipFacts) -> None:
        example.context.feature.add(key=field.key, value=floats(np.ravel(value).tolist()))

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[np.float32]:
        values = np.array(record.context[field.key].float_list.value, np.float32)
        return values if field.shape else values.reshape(())
