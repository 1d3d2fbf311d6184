"""What the detectors look at, and what they give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 64, 36
STEP_US = 40_000
"""Gradual transitions are sought in steps of this length, whatever the frame rate."""


@dataclass(frozen=True, order=True)
class Transition:
    """The frames from `start_us` up to `end_us` belong to no shot. For a cut the two are equal."""

    start_us: int
    end_us: int
    kind: Literal["cut", "dissolve", "fade", "blank"]
    """A blank stretch is one plain colour. It is a transition only if it touches a fade."""


@dataclass(frozen=True)
class ThumbnailSequence:
    """A stretch of a video as thumbnails."""

    frames: NDArray[np.uint8]
    """Each has Y, Cb and Cr, as [3, HEIGHT, WIDTH]."""
    times_us: NDArray[np.int64]
    end_us: int
    """Where the last frame leaves the screen."""
    start_us: int = 0
    """Where the stretch starts. In a slide show its first frame may have been on screen for long by then."""

    def time(self, frame: int) -> int:
        return int(self.times_us[frame]) if frame < len(self.times_us) else self.end_us

    @cached_property
    def step_times_us(self) -> NDArray[np.int64]:
        """The middles of the steps. They count from the video's start, so all stretches agree on them."""
        start = max(self.time(0), self.start_us)
        first = (start + STEP_US // 2 - 1) // STEP_US * STEP_US + STEP_US // 2
        return np.arange(first, self.end_us, STEP_US)

    @cached_property
    def steps(self) -> NDArray[np.intp]:
        """The number of the frame that is on screen at each step."""
        return np.searchsorted(self.times_us, self.step_times_us, "right") - 1

    def stride(self, first: int, last: int, parts: int) -> int:
        """Return a number of steps that divides a stretch into about this many parts, each with a new picture."""
        shown = self.frames[self.steps[first : last + 1], 0, ::2, ::2].astype(np.int16)
        changes = np.abs(np.diff(shown, axis=0)).sum(axis=(1, 2))
        new_pictures = max(2, int(np.count_nonzero(changes > 0.3 * changes.mean())))
        return max(1, min(max((last - first) // parts, round((last - first) / new_pictures)), (last - first) // 2))

    def between_steps(self, before: int, after: int) -> tuple[int, int]:
        """Return the start and end of all frames between those of two steps, which may lie off the sequence."""
        first = self.steps[before] + 1 if before >= 0 else 0
        stop = self.steps[after] if after < len(self.steps) else len(self.times_us)
        return self.time(min(first, stop)), self.time(stop)
