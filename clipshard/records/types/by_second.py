"""Floats that run by time, stored a whole second to a step. Scenic's MBT reads its spectrograms so."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, integers
from clipshard.records.types.floats import Floats


def _count_key(field: Field) -> str:
    return f"{field.key.removesuffix('/floats')}/num_rows"


def _rows_a_second(field: Field) -> int:
    assert field.rate, "only a field that runs by time has seconds"
    return round(field.rate)


def _as_stored(field: Field) -> Field:
    return dataclasses.replace(field, shape=(_rows_a_second(field), *field.shape), rate=1.0)


class BySecond(Floats):
    """The last second is filled up with the clip's lowest value. Our readers give the rows without that filling."""

    def store(self, example: Any, field: Field, value: Any, facts: ClipFacts) -> None:
        rows, size = np.asarray(value), _rows_a_second(field)
        filling = np.full((-len(rows) % size, *rows.shape[1:]), rows.min() if rows.size else 0, rows.dtype)
        seconds = np.concatenate([rows, filling]).reshape(-1, size, *rows.shape[1:])
        example.context.feature.add(key=_count_key(field), value=integers([len(rows)]))
        super().store(example, _as_stored(field), seconds, facts)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[Any]:
        wanted = np.arange(self.length(record, field))
        seconds, rows = np.divmod(wanted if steps is None else wanted[list(steps)], _rows_a_second(field))
        needed, places = np.unique(seconds, return_inverse=True)
        values: NDArray[Any] = super().load(record, _as_stored(field), needed.tolist())[places, rows]
        return values

    def length(self, record: Parsed, field: Field) -> int:
        return int(record.context[_count_key(field)].int64_list.value[0])
