"""Measures how fast a picture moves."""

from dataclasses import dataclass

import cv2
import numpy as np

from clipshard.curation.flow import Floats, Flow, FlowFinder, aligned
from clipshard.media.units import MICROSECONDS
from clipshard.records.formats.base import Image

_LEAST_GAP_US = 160_000
"""Frames are compared about a fifth of a second apart, so that a high frame rate adds no jitter to the score."""
_SURE_US, _MOST_REPEATS = 3_000_000, 2
"""Flow is costly. In a clip that is this long, or twice as long, each speed also stands for the next gap, or two."""
_LEAST_LIKENESS = 0.5
"""Two frames that are less alike than this, once the flow has aligned them, lie across a cut."""


@dataclass(frozen=True)
class _Speed:
    pixels: Floats
    """For each pixel, how many pixels it moves in a second."""
    is_followed: bool


class MotionMeter:
    """Takes a clip's grey frames in order."""

    def __init__(self, clip_us: int) -> None:
        self._finder = FlowFinder()
        self._repeats = min(clip_us // _SURE_US, _MOST_REPEATS)
        self._last: _Speed | None = None
        self._repeats_left = 0
        self._has_paused = False
        self._earlier: tuple[Image, int] | None = None
        self._latest: tuple[Image, int] | None = None
        self._changed_us: int | None = None
        self._followed, self._lost = _Travel(), _Travel()

    def add(self, grey: Image, time_us: int, is_still: bool) -> None:
        """`is_still` says that the frame shows nothing new. Flow between such frames would measure their grain."""
        if self._earlier is None:
            self._earlier = grey, time_us
            return
        self._latest = grey, time_us
        self._has_paused |= is_still
        if not is_still:
            self._changed_us = time_us
        is_new = self._changed_us is not None and self._changed_us > self._earlier[1]
        if is_new and time_us - self._earlier[1] >= _LEAST_GAP_US:
            self._measure()

    def mean_speed(self, rows: slice, columns: slice) -> float:
        """Return the mean speed of these rows and columns, in short sides of the frame a second."""
        if self._changed_us is not None:
            self._measure()
        travel = self._followed if self._followed.seconds >= self._lost.seconds else self._lost
        if travel.pixels is None:
            return 0.0
        return float(travel.pixels[rows, columns].mean() / min(travel.pixels.shape) / travel.seconds)

    def _measure(self) -> None:
        if self._earlier is None or self._latest is None or self._latest[1] == self._earlier[1]:
            return
        (before, start), (after, end) = self._earlier, self._latest
        seconds = (end - start) / MICROSECONDS
        if self._last is None or self._has_paused or not self._repeats_left:
            flow = self._finder.find(before, after)
            self._last = _Speed(_distances(before, after, flow) / seconds, flow.likeness >= _LEAST_LIKENESS)
            self._repeats_left = self._repeats if self._last.is_followed and not self._has_paused else 0
        else:
            self._repeats_left -= 1
        (self._followed if self._last.is_followed else self._lost).add(self._last.pixels * seconds, seconds)
        self._earlier, self._has_paused = self._latest, False


def _distances(before: Image, after: Image, flow: Flow) -> Floats:
    """Return how far each pixel moved. On a plain wall the flow is a guess, so there the usual shift stands in."""
    usual = np.median(flow.shifts[::4, ::4], axis=(0, 1))
    guesses = flow.shifts, np.broadcast_to(usual, flow.shifts.shape)
    own_error, usual_error = (
        cv2.blur(cv2.absdiff(before, aligned(after, shifts)).astype(np.float32), (9, 9)) for shifts in guesses
    )
    distances = cv2.magnitude(*cv2.split(flow.shifts))
    return np.where(usual_error <= 1.2 * own_error + 0.5, np.hypot(*usual), distances).astype(np.float32)


class _Travel:
    """How far each pixel has moved, and in how long."""

    def __init__(self) -> None:
        self.pixels: Floats | None = None
        self.seconds = 0.0

    def add(self, pixels: Floats, seconds: float) -> None:
        self.pixels = pixels if self.pixels is None else self.pixels + pixels
        self.seconds += seconds
