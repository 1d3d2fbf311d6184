"""The key `video_metadata`, by which transformers' video processors learn when an item's frames were shown."""

from typing import Any

from clipshard.media.units import MICROSECONDS
from clipshard.readers.items.views import Reading
from clipshard.records.field_type import TensorSpec
from clipshard.records.views import View

_TICKS = 1000
"""A frame's time is its index over `fps`. With milliseconds for indices, the frames need not be evenly spaced."""


def spec(steps: int | None) -> dict[str, TensorSpec]:
    whole, real = TensorSpec("int64"), TensorSpec("float64")
    sizes = dict.fromkeys(("total_num_frames", "width", "height"), whole)
    return sizes | {"fps": real, "duration": real, "frames_indices": TensorSpec("int64", (steps,))}


def video_metadata(reading: Reading, view: View) -> dict[str, Any]:
    facts, selection = reading.subject.facts, view.selection
    times = [max(view.time_of(step) - facts.start_us, 0) / MICROSECONDS for step in selection.numbers]
    if reading.options.fps:
        interval = float(1 / reading.options.fps)
    else:
        length = times[selection.length - 1] - times[0]
        interval = length / (selection.length - 1) if length else facts.seconds / selection.length
    times += times[-1:] * (len(selection.grid) - len(times))
    return {
        # Models that take one rate for all frames get it as their number over this, so it is the time that they span.
        "total_num_frames": max(round(len(times) * interval * _TICKS), 1),
        "fps": float(_TICKS),
        "width": view.region.size[1],
        "height": view.region.size[0],
        "duration": facts.seconds,
        "frames_indices": [round(time * _TICKS) for time in times],
    }
