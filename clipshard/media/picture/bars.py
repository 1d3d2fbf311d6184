"""Finds the black bars that a clip has from its first frame to its last, for `crop_bars`.

To cut off a part of the scene is worse than to leave a bar, and darkness alone proves nothing. A bar is one flat,
steady level up to a straight, sharp edge. A logo or a subtitle may lie on it if the opposite bar bears it out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import av
import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
_Levels = NDArray[np.float32]

_DARK, _BLACK = 20, 4
"""Of 255 levels. A bar that is dark and not black, as when a range was converted twice, needs its opposite."""
_FLAT, _STEADY, _RINGING = 3, 6, 24
"""How far a bar's mean is from its level, and how much it flickers: mostly, and at the worst beside its edge."""
_RINGING_LINES, _MOST_OVERLAID = 8, 0.25
_TEXTURE = 0.3
"""Beyond the codec's ringing, half of a bar is this near to one level. A dim wall is not."""
_PAIRED_EDGE, _LONE_EDGE = 0.35, 0.8
"""For how much of its length an edge must show. It does not where the scene is black too."""
_LEAST_PICTURE, _LEAST_WINDOW = 0.2, 0.35
"""The share of the frame that lies between two bars, or within four. Anything smaller is a thing in the dark."""
_WIDEST_ALONE = 0.15
"""With no bar opposite, more than this share of the frame is taken for a black sky, or black ground."""
_SAMPLES_A_LINE, _SHARP_LINES = 256, 540
"""In a frame of more than so many lines, an edge is spread over more of them."""


@dataclass(frozen=True)
class Bars:
    """Their widths, as shares of the coded frame's sides."""

    top: float = 0
    bottom: float = 0
    left: float = 0
    right: float = 0

    def inside(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Return the picture's top, left, height and width in a frame of this size."""
        top, left = round(self.top * height), round(self.left * width)
        return top, left, height - top - round(self.bottom * height), width - left - round(self.right * width)


NO_BARS = Bars()


class BarFinder:
    """Takes each of a clip's frames once. `grey` gives a frame's brightness at a width and a height."""

    def __init__(self, first: av.VideoFrame, grey: Callable[[av.VideoFrame, int, int], Grey]) -> None:
        self._grey, self._size, self._count = grey, (first.width, first.height), 1
        self._darkest = grey(first, *self._size).copy()
        self._brightest, self._sum = self._darkest.copy(), self._darkest.astype(np.float32)
        self.may_find_bars = _darkest_side(self._darkest) <= _DARK
        """Most clips show in their first frame that they have none."""

    def add(self, frame: av.VideoFrame) -> None:
        grey = self._grey(frame, *self._size)
        np.minimum(self._darkest, grey, out=self._darkest)
        np.maximum(self._brightest, grey, out=self._brightest)
        cv2.accumulate(grey, self._sum)
        self._count += 1

    def bars(self) -> Bars:
        mean, flicker = self._sum / np.float32(self._count), self._brightest - self._darkest
        level = _darkest_side(mean)
        apart = np.where(flicker > _RINGING, np.maximum(abs(mean - level), _FLAT + 1), abs(mean - level))
        if level > _DARK or not (lit := apart > _FLAT).any():
            return NO_BARS
        # A line is judged by its part between the other two bars, which may be most of its length.
        rows, columns = (_lit_stretch(lit.mean(axis=axis)) for axis in (1, 0))
        return Bars(
            *_opposite_bars(apart, flicker, columns, level <= _BLACK),
            *_opposite_bars(apart.T, flicker.T, rows, level <= _BLACK),
        )


def _darkest_side(picture: Grey | _Levels) -> float:
    return min(float(np.median(line)) for line in (picture[0], picture[-1], picture[:, 0], picture[:, -1]))


def _spread(levels: _Levels) -> float:
    return float(np.median(abs(levels - np.median(levels))))


def _lit_stretch(shares: NDArray[np.float64]) -> range:
    lines = np.flatnonzero(shares >= 0.3 * shares.max())
    return range(lines[0], lines[-1] + 1)


def _opposite_bars(apart: _Levels, flicker: Grey, along: range, is_black: bool) -> tuple[float, float]:
    """Return the bars of the first rows and of the last. `apart` is each pixel's distance from the bars' level."""
    count, span = len(apart), len(along) / apart.shape[1]
    sampled = slice(along.start, along.stop, math.ceil(len(along) / _SAMPLES_A_LINE))
    near, far = (_Side(apart[::way, sampled], flicker[::way, sampled]) for way in (1, -1))
    slack = max(3, count // 100)
    widths = next(((a, b) for a in near.edges for b in far.edges if abs(a - b) <= slack), None)
    if widths is None and is_black:
        # Where the scene is black beside one bar, that bar is taken to be as wide as the other.
        first, last = near.lone_edge(), far.lone_edge()
        widths = first or last * near.is_bar(last), last or first * far.is_bar(first)
        if not all(widths) and sum(widths) > _WIDEST_ALONE * count:
            return 0, 0
    if widths is None or (1 - sum(widths) / count) * span < (_LEAST_PICTURE if span > 0.9 else _LEAST_WINDOW):
        return 0, 0
    # Colour comes in squares of two pixels, which a cut must not part.
    start, stop = widths[0] + widths[0] % 2, count - widths[1]
    return start / count, (widths[1] and widths[1] + stop % 2) / count


class _Side:
    """The lines of a picture, from one of its sides inwards."""

    def __init__(self, apart: _Levels, flicker: Grey) -> None:
        self._apart, self._flicker, self._unit = apart, flicker, max(1, round(len(apart) / _SHARP_LINES))
        self._lit = (apart > _FLAT).mean(axis=1)
        lines = np.arange(len(apart))
        before, after, beyond = (apart[(lines + self._unit * step).clip(0, lines[-1])] for step in (-2, 2, 6))
        # A scene that fades into the dark goes on rising.
        sharp = ((after - before > _FLAT) & (beyond - after < (after - before) / 2)).mean(axis=1)
        runs = np.flatnonzero(np.diff(sharp >= _PAIRED_EDGE, prepend=False, append=False)).reshape(-1, 2)
        found = ((self._first_whole_line(first, stop), float(sharp[first:stop].max())) for first, stop in runs)
        self.edges = {width: share for width, share in found if self.is_bar(width)}
        """For each width that a bar may have, from the least on: how much of its edge shows."""

    def _first_whole_line(self, first: int, stop: int) -> int:
        """An edge that was scaled has a line or two that are part bar and part picture."""
        levels = self._apart[first : stop + self._unit].mean(axis=1)
        line = int(np.diff(levels, prepend=levels[0]).argmax())
        while line + 1 < len(levels) and levels[line] < 0.8 * levels[line + 1]:
            line += 1
        return int(first) + line

    def _outer(self, width: int) -> slice:
        """Return a bar's lines, but for those that the codec's ringing reaches."""
        return slice(max(width - _RINGING_LINES * self._unit, width // 2))

    def is_bar(self, width: int) -> bool:
        outer = self._outer(width)
        return bool(
            width >= 2
            and self._lit[0] < 0.5
            and self._lit[outer].mean() <= _MOST_OVERLAID
            and np.median(self._flicker[outer]) <= _STEADY
            and (width < 2 * _RINGING_LINES * self._unit or _spread(self._apart[outer]) <= _TEXTURE)
        )

    def lone_edge(self) -> int:
        """Return the width of a bar that needs no other to bear it out, or 0."""
        width, share = next(iter(self.edges.items()), (0, 0))
        return width if share >= _LONE_EDGE and self._lit[self._outer(width)].mean() <= 0.01 else 0
