"""Reads the parts of a record that follow a view."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.media.units import MICROSECONDS
from clipshard.readers.shards.sampling import Selection, zero_padded
from clipshard.readers.shards.views import Reading, View
from clipshard.records.fields import Field

Table = dict[str, Any]
"""Columns of one length: arrays, or lists of text."""

_ROUNDING = 1e-3
"""Times are whole microseconds, so a frame may seem to come this share of a row before the row that it starts."""


def frames(reading: Reading) -> NDArray[Any]:
    """Return the frames of all views. Each is decoded once, and no larger than the views need."""
    views, normalization = reading.views, reading.options.normalize
    shape = (len(views), len(views[0].selection.grid), *views[0].region.size, 3)
    result = np.empty(shape, np.float32 if normalization else np.uint8)
    uses = defaultdict(list)
    for number, view in enumerate(views):
        result[number, len(view.selection.steps) :] = 0
        for place, step in enumerate(view.selection.steps.tolist()):
            uses[step].append((number, place))
    steps = sorted(uses)
    factor, images = reading.contents.reduced_frames(steps, views[0].region.reduction)
    for step, image in zip(steps, images, strict=True):
        for number, place in uses[step]:
            taken = views[number].region.take(image, factor)
            result[number, place] = normalization.apply(taken) if normalization else taken
    return result


def sound(reading: Reading) -> NDArray[np.float32]:
    """Return the sound of all views: from each one's first step on, with silence past the clip's end."""
    contents, facts = reading.contents, reading.entry.facts
    if not (facts.sample_rate and contents.format.stores_sound):
        return np.zeros((len(reading.views), 0), np.float32)
    size = reading.window_size(facts.sample_rate)
    if not size:
        return np.array([contents.sound()] * len(reading.views), np.float32)
    result = np.zeros((len(reading.views), size), np.float32)
    for row, view in zip(result, reading.views, strict=True):
        found = contents.sound_part(round(reading.offset(view, facts.sample_rate)), size)
        assert found is not None
        row[: len(found)] = found
    return result


def timestamps(reading: Reading, view: View) -> NDArray[np.int64]:
    return view.selection.filled(reading.times_us[view.selection.steps])


def length(reading: Reading, view: View) -> NDArray[np.int64]:
    return np.array(view.selection.length, np.int64)


def by_frame(field: Field, reading: Reading, view: View) -> NDArray[Any]:
    return view.selection.filled(reading.contents.value(field, view.selection.steps.tolist()))


def by_time(field: Field, reading: Reading, view: View) -> NDArray[Any]:
    """Return the rows that last as long as the view's sound, from the row in which its first step falls."""
    stored, rate = reading.contents.length(field), field.rate or 0
    if reading.steps.field and reading.steps.field.rate == rate:
        grid = view.selection.grid
    elif size := reading.window_size(rate):
        grid = math.floor(reading.offset(view, rate) + _ROUNDING) + np.arange(size)
    else:
        grid = np.arange(stored)
    rows = Selection.of(grid, stored, reading.options.pad)
    return rows.filled(reading.contents.value(field, rows.steps.tolist()))


def flow(field: Field, reading: Reading, view: View) -> NDArray[Any]:
    """Return the flow from each frame but the last to the next stored one. Nothing moves in the padding."""
    selection, region = view.selection, view.region
    stored = reading.contents.value(field, selection.steps[: selection.length - 1].tolist())
    taken = np.array([region.flow(step) for step in stored], field.dtype).reshape(-1, *region.size, 2)
    return zero_padded(taken, len(selection.grid) - 1)


def spans(field: Field, reading: Reading, view: View) -> Table:
    """Return the segments or subtitles that overlap the view's stretch of time, cut to it."""
    table: Table = reading.contents.value(field)
    if not (duration := reading.window_size(MICROSECONDS)):
        return table
    starts, ends = np.maximum(table["start_us"], view.start_us), np.minimum(table["end_us"], view.start_us + duration)
    return _rows(table | {"start_us": starts, "end_us": ends}, np.flatnonzero(starts < ends))


def boxes(field: Field, reading: Reading, view: View) -> Table:
    """Return the boxes that show in the view. Their `frame` counts its own frames, and a held frame repeats them."""
    table, facts = reading.contents.value(field), reading.entry.facts
    moved = view.region.boxes(table["box"], (facts.height, facts.width))
    visible = (moved[:, 2] > moved[:, 0]) & (moved[:, 3] > moved[:, 1])
    # The stored boxes are in the order of their frames.
    firsts, ends = (np.searchsorted(table["frame"], view.selection.steps, side) for side in ("left", "right"))
    places = np.repeat(np.arange(len(firsts)), ends - firsts)
    rows = np.array([row for first, end in zip(firsts, ends, strict=True) for row in range(first, end)], np.int64)
    return _rows(table | {"box": moved}, rows[visible[rows]]) | {"frame": places[visible[rows]]}


def _rows(table: Table, rows: NDArray[np.int64]) -> Table:
    return {
        name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
        for name, column in table.items()
    }
