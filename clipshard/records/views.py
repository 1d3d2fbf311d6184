"""What an item takes of a clip: which steps, which stretch of time, and which part of the picture.

Readers choose a View. Frames, sound and each type of field then follow it.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.media.units import MICROSECONDS

_ROUNDING = 1e-3
"""Times are whole microseconds, so a frame may seem to come this share of a row before the row that it starts."""


Size = tuple[int, int]
"""Height and width."""


@dataclass(frozen=True)
class Region:
    """A rectangle of the stored picture, which is resized to `size`, and then mirrored if `flip` says so."""

    top: int
    left: int
    height: int
    width: int
    size: Size
    flip: bool = False
    reduction: int = 1
    """A picture that is this many times smaller still has pixels enough. The edges above are multiples of it."""

    def take(self, image: NDArray[Any], reduced_by: int = 1, into: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return the region of an image. `into` is where to put it if it is not a view of that."""
        top, left, height, width = (edge // reduced_by for edge in (self.top, self.left, self.height, self.width))
        part = image[top : top + height, left : left + width]
        if (height, width) != self.size:
            # Bilinear scaling skips pixels only when it shrinks by more than a half, and is much the faster.
            skips = height > 2 * self.size[0] or width > 2 * self.size[1]
            method = opencv().INTER_AREA if skips else opencv().INTER_LINEAR
            part = opencv().resize(part, self.size[::-1], None if self.flip else into, interpolation=method)
        return np.asarray(opencv().flip(part, 1, into)) if self.flip else part

    def flow(self, flow: NDArray[Any]) -> NDArray[np.float32]:
        """Take a field of (x, y) movements, and return it in the pixels of the result."""
        stretch = (-1 if self.flip else 1) * self.size[1] / self.width, self.size[0] / self.height
        return np.asarray(self.take(flow.astype(np.float32, copy=False)) * np.array(stretch, np.float32))

    def boxes(self, boxes: NDArray[Any], picture: Size) -> NDArray[np.float32]:
        """Take rows of (ymin, xmin, ymax, xmax) in 0..1 of the picture, and return them in 0..1 of the result."""
        moved = (boxes * np.tile(picture, 2) - np.tile((self.top, self.left), 2)) / np.tile(
            (self.height, self.width), 2
        )
        if self.flip:
            moved[:, [1, 3]] = 1 - moved[:, [3, 1]]
        return np.asarray(moved.clip(0, 1), np.float32)


@cache
def opencv() -> Any:
    """A plain crop does without OpenCV, so it is imported on first use."""
    import cv2

    cv2.setNumThreads(1)  # Loaders run a worker on each core already.
    return cv2


class Selection:
    """Of a clip of 4 frames, 4 with a stride of 2 are the steps 0, 2, 3, 3. Only the first two are real."""

    __slots__ = ("grid", "length", "numbers")

    def __init__(self, grid: Sequence[int], stored: int, pad: str) -> None:
        self.grid = grid
        """The steps that a long enough clip would give, which never fall. The item has as many, with its padding."""
        self.length = bisect_left(grid, stored) if grid and grid[-1] >= stored else len(grid)
        """How many are real."""
        self.numbers = grid[: self.length]
        """The steps to read. With `pad="zeros"` they are the real ones alone."""
        if pad == "last" and stored and self.length < len(grid):
            self.numbers = [*self.numbers, *[stored - 1] * (len(grid) - self.length)]

    @property
    def steps(self) -> NDArray[np.int64]:
        """`numbers`, as an array."""
        return np.array(self.numbers, np.int64)

    def filled(self, values: NDArray[Any]) -> NDArray[Any]:
        """Take the values of `steps`, and add zeros for the padding that they leave out."""
        return values if len(values) == len(self.grid) else zero_padded(values, len(self.grid))


def zero_padded(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Return a new array of `size` steps that starts with these."""
    padded = np.zeros((size, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded


class Window(NamedTuple):
    """How long an item lasts."""

    steps: int | None
    """None if it has the whole clip."""
    rate: float
    """Of the steps that `num_frames` counts."""
    counts_rows: bool
    """Whether those are the rows of a feature, as they are in a split without frames."""

    def size(self, rate: float) -> int | None:
        """Return how many values at this rate last as long, or None for all of the clip's."""
        return self.steps and max(round(self.steps * rate / self.rate), 1)

    def counts(self, rate: float) -> bool:
        """Tell whether rows at this rate are the very steps that a Selection chooses."""
        return self.counts_rows and rate == self.rate


class View(NamedTuple):
    """An item is one view, or a stack of them if `views` is set."""

    selection: Selection
    region: Region
    window: Window
    pad: str
    clip_start_us: int
    time_of: Callable[[int], int]
    """Returns a step's time in the source."""

    @property
    def start_us(self) -> int:
        """The time of its first step, in the source."""
        return self.time_of(self.selection.grid[0] if self.selection.grid else 0)

    @property
    def offset_us(self) -> int:
        """The same, from the clip's start."""
        return max(self.start_us - self.clip_start_us, 0)

    def first_at(self, rate: float) -> float:
        """Return how many values at this rate lie between the clip's start and the view's."""
        return self.offset_us * rate / MICROSECONDS

    def rows(self, rate: float, stored: int) -> Selection:
        """Choose, of `stored` rows, those that last as long as the view, from the one in which it begins."""
        if self.window.counts(rate):
            grid = self.selection.grid
        elif size := self.window.size(rate):
            grid = range(first := math.floor(self.first_at(rate) + _ROUNDING), first + size)
        else:
            grid = range(stored)
        return Selection(grid, stored, self.pad)


@dataclass(frozen=True)
class ViewShape:
    """What the views of all a split's items have in common. None is a side that differs from item to item."""

    steps: int | None
    size: tuple[int | None, int | None]
    window: Window | None
    num_frames: int | None

    def rows(self, rate: float) -> int | None:
        """Return the length of `View.rows`."""
        if self.window is None:
            return None
        return self.num_frames if self.window.counts(rate) else self.window.size(rate)
