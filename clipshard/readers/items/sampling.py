"""Chooses the steps of a clip that an item has: its frames, or in a split of sound, the rows of a feature."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from clipshard.media.timeline import SLACK
from clipshard.media.units import MICROSECONDS
from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.records.views import Selection

_SLACK_US = int(SLACK * MICROSECONDS)
_SEGMENTS = 1
"""The purpose of a draw's further numbers."""


def evenly(room: int, count: int) -> list[int]:
    """Return `count` offsets from 0 to `room`, or the central one."""
    return [room // 2] if count == 1 else [room * place // (count - 1) for place in range(count)]


class Strided:
    """The windows of a clip whose steps are `stride` apart."""

    def __init__(self, options: ItemOptions, stored: int) -> None:
        self._window = range(0, options.num_frames * options.stride if options.num_frames else stored, options.stride)
        self.room = max(0, stored - 1 - self._window[-1]) if options.num_frames else 0
        """The last step from which a window needs no padding."""

    def grid(self, first: int) -> Sequence[int]:
        return range(first, first + self._window.stop, self._window.step)


class Paced:
    """The windows of a clip that have the frames on screen `fps` times a second."""

    def __init__(self, options: ItemOptions, times_us: NDArray[np.int64], end_us: int) -> None:
        assert options.fps
        self._times, self._end = times_us, max(end_us - _SLACK_US, int(times_us[-1]) + 1)
        interval = MICROSECONDS / options.fps
        count = options.num_frames or math.ceil((self._end - int(times_us[0])) / interval)
        self._offsets = np.rint(np.arange(count) * float(interval)).astype(np.int64)
        fitting = int(np.searchsorted(times_us, self._end - self._offsets[-1]))
        self.room = max(0, fitting - 1) if options.num_frames else 0

    def grid(self, first: int) -> Sequence[int]:
        due = self._times[first] + self._offsets
        shown = np.searchsorted(self._times, due + _SLACK_US, "right") - 1
        return [first, *np.where(due < self._end, shown, len(self._times))[1:].tolist()]


def selections(
    options: ItemOptions, stored: int, draw: Draw | None, key_frames: Sequence[int] = (), paced: Paced | None = None
) -> list[Selection]:
    """Return a selection for each time of `views`, or else one, from a clip of `stored` steps.

    Each has at least one of the `key_frames`, if there are any. `paced` is needed with `fps`.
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
    windows = paced or Strided(options, stored)
    allowed = _starts(windows, key_frames) if key_frames else range(windows.room + 1)
    if draw:
        firsts = [allowed[int(draw.time * len(allowed))]]
    else:
        firsts = [_nearest(allowed, first) if key_frames else first for first in evenly(windows.room, times)]
    return [Selection(windows.grid(first), stored, options.pad) for first in firsts]


def _starts(windows: Strided | Paced, key_frames: Sequence[int]) -> Sequence[int]:
    """Return where a window may start to have a key frame: within its room, or else as little past that as will do."""
    keys, last = set(key_frames), key_frames[-1]

    def hitting(firsts: range) -> Iterator[int]:
        return (first for first in firsts if not keys.isdisjoint(windows.grid(first)))

    return list(hitting(range(min(windows.room, last) + 1))) or [next(hitting(range(windows.room, last + 1)))]


def _nearest(steps: Sequence[int], wanted: int) -> int:
    return min(steps, key=lambda step: abs(step - wanted))


def _segments(parts: int, stored: int, times: int, draw: Draw | None) -> list[NDArray[np.int64]]:
    """Return a step from each of some equal parts: any one of it, or those at evenly spaced places within it."""
    if draw and stored > parts:
        edges = -(-np.arange(parts + 1) * stored // parts)
        return [draw.generator(_SEGMENTS).integers(edges[:-1], edges[1:])]
    # View v takes each part at (v + 1/2) / times of its length. Whole numbers keep that exact.
    return [(2 * (np.arange(parts) * times + view) + 1) * stored // (2 * parts * times) for view in range(times)]
