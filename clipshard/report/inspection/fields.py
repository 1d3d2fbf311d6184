"""Puts declared fields, and one record's values of them, into words and plain numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clipshard.media.units import MICROSECONDS
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.report.inspection.wording import figure
from clipshard.text import counted

_MOST_NUMBERS = 16


def form(field: Field) -> str:
    """Return a field's type and shape, such as "float32 [64], 100 a second"."""
    if field.dtype == "object":
        return "annotations"
    sides = ", ".join("any" if side is None else str(side) for side in field.shape)
    steps = {"clip": "", "frame": ", for each frame", "time": f", {field.rate or 0:g} a second"}[field.runs_by]
    return field.dtype + (f" [{sides}]" if field.shape else "") + steps


def summary(contents: Contents, field: Field) -> Any:
    """Return a value as JSON can hold it. An array of more than a few numbers becomes {"shape": [...]}."""
    if field.runs_by != "clip":
        steps = contents.length(field)
        sides = contents.value(field, [0]).shape[1:] if steps else field.shape
        return {"shape": [steps, *sides]}
    value = contents.value(field)
    if isinstance(value, dict):
        return [dict(zip(value, row, strict=True)) for row in zip(*map(_plain, value.values()), strict=True)]
    return {"shape": list(value.shape)} if np.size(value) > _MOST_NUMBERS else _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, str | list):
        return value
    array = np.asarray(value)
    if array.dtype.kind != "f":
        return array.tolist()
    # JSON has no NaN. Going through text gives float32's 0.1 as 0.1, and not as 0.10000000149.
    return np.where(np.isfinite(array), array.astype(str).astype(float), np.array(None)).tolist()


def span_text(row: Mapping[str, Any]) -> str:
    """Return a segment or a subtitle in words."""
    words = ": ".join(row[name] for name in ("label_name", "caption", "text") if row.get(name))
    return f"{row['start_us'] / MICROSECONDS:g} s to {row['end_us'] / MICROSECONDS:g} s  {words}".rstrip()


def summary_lines(value: Any) -> list[str]:
    """Return a `summary` in words: one line, or a line for each segment or subtitle."""
    if isinstance(value, dict):
        return [f"an array of {value['shape']}"]
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if "box" in value[0]:
            return [f"{len(value):,} on {counted(len({row['frame'] for row in value}), 'frame')}"]
        return [span_text(row) for row in value]
    if value is None or value == []:
        return ["none"]
    return [figure(value) if isinstance(value, float) else str(value)]
