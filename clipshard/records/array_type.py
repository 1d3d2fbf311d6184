"""The base of the types whose values are arrays of numbers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import Drawing, FieldType, Matrix, TensorSpec, ValueSpec, as_json
from clipshard.records.fields import HEAD, Field
from clipshard.records.record_format import Contents
from clipshard.records.views import View, ViewShape
from clipshard.text import figure

_MOST_SHOWN = 16


class ArrayType(FieldType):
    """An array for the whole clip, or one with a step for each frame or at a rate. A single number is a score."""

    def usual_key(self, name: str, runs_by: str) -> str:
        return f"{name}/{'context_feature' if runs_by == 'clip' else 'feature'}/floats"

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> Any:
        given = np.asarray(value)
        if given.dtype.kind not in "biuf":
            raise ValueError(f"has values that are not numbers: {value!r:.60}")
        with np.errstate(over="ignore", invalid="ignore"):
            array = given.astype(field.dtype, copy=False)
        if not (np.isfinite(given).all() and np.isfinite(array).all()):
            raise ValueError(f"has values that are NaN, infinite or beyond {field.dtype}")
        if array.dtype.kind != "f" and not ((array == given) & (array.astype(np.float32) == array)).all():
            raise ValueError(f"has values that can't be stored exactly as {field.dtype}")
        return array

    def declared(self, field: Field, value: Any) -> Field:
        return replace(field, shape=field.shape or value.shape[field.runs_by != "clip" :])

    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        if field.runs_by == "clip":
            return TensorSpec(field.dtype, field.shape)
        return TensorSpec(field.dtype, (shape.rows(field.rate) if field.rate else shape.steps, *field.shape))

    def follows_views(self, field: Field) -> bool:
        return field.runs_by != "clip"

    def follow(self, contents: Contents, field: Field, view: View) -> Any:
        rows = view.rows(field.rate, contents.length(field)) if field.rate else view.selection
        return rows.filled(contents.borrowed(field, rows.numbers))

    def is_score(self, field: Field) -> bool:
        return field.runs_by == "clip" and field.shape == ()

    def faults(self, field: Field, value: Any) -> Iterator[str]:
        yield from super().faults(field, value)
        if not np.isfinite(value).all():
            yield f"has values of {field.name} that are not finite"

    def form(self, field: Field) -> str:
        sides = ", ".join("any" if side is None else str(side) for side in field.shape)
        steps = {"clip": "", "frame": ", for each frame", "time": f", {field.rate or 0:g} a second"}[field.runs_by]
        return field.dtype + (f" [{sides}]" if field.shape else "") + steps

    def summary(self, contents: Contents, field: Field) -> Any:
        """An array of more than a few numbers becomes {"shape": [...]}."""
        if field.runs_by != "clip":
            steps = contents.length(field)
            return {"shape": [steps, *(contents.value(field, [0]).shape[1:] if steps else field.shape)]}
        value = contents.value(field)
        return {"shape": list(value.shape)} if value.size > _MOST_SHOWN else as_json(value)

    def lines(self, summary: Any) -> list[str]:
        if isinstance(summary, dict):
            return [f"an array of {summary['shape']}"]
        return [figure(summary) if isinstance(summary, float) else "none" if summary in (None, []) else str(summary)]

    def drawing(self, contents: Contents, field: Field) -> Drawing:
        if field.runs_by == "clip":
            return super().drawing(contents, field)
        return Matrix(contents.length(field), partial(contents.value, field)) if len(field.shape) <= 2 else None

    def has_own_file(self, field: Field) -> bool:
        return field.part != HEAD and not field.is_score


def step_times(field: Field, count: int, facts: ClipFacts) -> list[int]:
    """Return the times in the source of a value's steps."""
    if not field.rate:
        return facts.times_us()[:count]
    return list((facts.start_us + np.rint(np.arange(count) * MICROSECONDS / field.rate).astype(np.int64)).tolist())
