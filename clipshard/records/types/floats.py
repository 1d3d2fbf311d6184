"""Arrays of numbers, under MediaSequence's `feature/` and `context_feature/` keys."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.records.array_type import ArrayType, step_times
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.lazy import count_rows, float_rows
from clipshard.records.protos import Parsed, floats, get_floats, get_integers, integers, set_floats


def _beside(field: Field, name: str) -> str:
    """Return the key of a fact about a field: `NAME/feature/rate` beside `NAME/feature/floats`."""
    return f"{field.key.removesuffix('/floats')}/{name}"


def record_keys(key: str) -> set[str]:
    """Return all the keys that an array under this key may take."""
    return {key, *(f"{key.removesuffix('/floats')}/{name}" for name in ("dimensions", "rate", "timestamp"))}


def _set_steps(feature_list: Any, array: NDArray[np.float32]) -> None:
    """Fill a feature list in one call. On the wire, steps of one size are the same few bytes and then their floats."""
    size, empty = array.itemsize * math.prod(array.shape[1:]), type(feature_list)()
    set_floats(empty.feature.add(), bytes(size))
    wire = np.tile(np.frombuffer(empty.SerializeToString(), np.uint8), (len(array), 1))
    wire[:, wire.shape[1] - size :] = np.frombuffer(array.tobytes(), np.uint8).reshape(len(array), size)
    feature_list.MergeFromString(wire.tobytes())


class Floats(ArrayType):
    def store(self, example: Any, field: Field, value: Any, facts: ClipFacts) -> None:
        array, context = np.asarray(value, "<f4"), example.context.feature
        if field.runs_by == "clip":
            set_floats(context.add(key=field.key).value, array.tobytes())
            if array.ndim:
                context.add(key=_beside(field, "dimensions"), value=integers(array.shape))
            return
        context.add(key=_beside(field, "dimensions"), value=integers(array.shape[1:]))
        if field.rate:
            context.add(key=_beside(field, "rate"), value=floats([field.rate]))
        lists = example.feature_lists.feature_list
        if len(times_us := step_times(field, len(array), facts)) != len(array):
            raise ValueError(f"has {len(array):,} steps for {len(times_us):,} times")
        _set_steps(lists.add(key=field.key).value, array)
        times = lists.add(key=_beside(field, "timestamp")).value.feature
        for time in times_us:
            times.add().int64_list.value.append(time)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[Any]:
        shape = _shape(record, field)
        if field.runs_by == "clip":
            values = np.frombuffer(get_floats(record.context[field.key]), "<f4").reshape(shape)
        else:
            rows = float_rows(record.lists[field.key], math.prod(shape), steps)
            values = rows.reshape(len(rows), *shape)
        return values.astype(field.dtype, copy=False)

    def length(self, record: Parsed, field: Field) -> int:
        return count_rows(record.lists[field.key], math.prod(_shape(record, field)))


def _shape(record: Parsed, field: Field) -> Sequence[int]:
    return get_integers(record.context, _beside(field, "dimensions")) or [side or -1 for side in field.shape]
