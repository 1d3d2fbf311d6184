"""Chooses the steps of a clip that an item has: its frames, or in a split of sound, the rows of a feature."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clipshard.readers.shards.options import Draw, ItemOptions
from clipshard.records.views import Selection

_SEGMENTS = 1
"""The purpose of a draw's further numbers."""


def evenly(room: int, count: int) -> list[int]:
    """Return `count` offsets from 0 to `room`, or the central one."""
    return [room // 2] if count == 1 else [room * place // (count - 1) for place in range(count)]


def selections(options: ItemOptions, stored: int, draw: Draw | None, key_frames: Sequence[int] = ()) -> list[Selection]:
    """Return a selection for each time of `views`, or else one, from a clip of `stored` steps.

    Each has at least one of the `key_frames`, if there are any.
    """
    times, draw = options.views[0] if options.views else 1, draw if options.augment else None
    # Zeros are to follow a short clip's frames, so only the other padding is spread among them.
    fewest = (options.num_frames or 0) if options.pad == "zeros" else 0
    if options.sampling == "segments" and options.num_frames and stored > fewest:
        parts = _segments(options.num_frames, stored, times, draw)
        for grid in parts:
            if key_frames and not np.isin(grid, key_frames).any():
                key = key_frames[int(draw.time * len(key_frames))] if draw else _nearest(key_frames, stored // 2)
                grid[key * len(grid) // stored] = key
        return [Selection(grid.tolist(), stored, options.pad) for grid in parts]
    if not (options.num_frames or key_frames):
        return [Selection(range(0, stored, options.stride), stored, options.pad)]
    window = range(0, options.num_frames * options.stride if options.num_frames else stored, options.stride)
    room = max(0, stored - 1 - window[-1]) if options.num_frames else 0
    allowed = _starts(np.array(window), room, key_frames) if key_frames else range(room + 1)
    if draw:
        firsts = [allowed[int(draw.time * len(allowed))]]
    else:
        firsts = [_nearest(allowed, first) if key_frames else first for first in evenly(room, times)]
    return [Selection(range(first, first + window.stop, window.step), stored, options.pad) for first in firsts]


def _starts(grid: NDArray[np.int64], room: int, key_frames: Sequence[int]) -> Sequence[int]:
    """Return where a window may start to have a key frame: within its room, or else as little past that as will do."""
    hits = np.zeros(key_frames[-1] + 1, bool)
    for key in key_frames:
        hits[key - grid[grid <= key]] = True
    starts = np.flatnonzero(hits)
    allowed: list[int] = starts[starts <= max(room, starts[0])].tolist()
    return allowed


def _nearest(steps: Sequence[int], wanted: int) -> int:
    return min(steps, key=lambda step: abs(step - wanted))


def _segments(parts: int, stored: int, times: int, draw: Draw | None) -> list[NDArray[np.int64]]:
    """Return a step from each of some equal parts: any one of it, or those at evenly spaced places within it."""
    if draw and stored > parts:
        edges = -(-np.arange(parts + 1) * stored // parts)
        return [draw.generator(_SEGMENTS).integers(edges[:-1], edges[1:])]
    # View v takes each part at (v + 1/2) / times of its length. Whole numbers keep that exact.
    return [(2 * (np.arange(parts) * times + view) + 1) * stored // (2 * parts * times) for view in range(times)]
