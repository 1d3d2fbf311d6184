"""Lays out one score's histogram, with the thresholds of `keep` in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.text import figure

Values = NDArray[np.float64]

BINS = 32
_AT_ONCE, _SAMPLED = 2**16, 4096
_MOST_DECADES = 5


@dataclass(frozen=True)
class Column:
    """One bin. The heights are percentages of the fullest bin's, and the dropped clips lie on top of the kept."""

    kept: float
    dropped: float
    count: int
    title: str


@dataclass(frozen=True)
class Threshold:
    value: float
    place: float
    """From the left, in bins."""
    below: int
    above: int


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    is_log: bool
    """Then the first bin also has all that is below `least`, zeros included."""

    @classmethod
    def of(cls, parts: Sequence[Values], thresholds: Sequence[float]) -> "Axis":
        """The scale is logarithmic if most of the values above 0 would crowd into the first tenth of a plain one."""
        ends = [float(end) for part in parts if len(part) for end in (part.min(), part.max())]
        least, most = min([*ends, *thresholds]), max([*ends, *thresholds])
        sample = np.concatenate([part[:: len(part) // _SAMPLED + 1] for part in parts])
        above = sample[sample > 0]
        if least < 0 or not len(above) or np.median(above) > most / 10:
            return cls(least, most, False)
        marks = [each for each in thresholds if each > 0]
        floor = min([most / 10**_MOST_DECADES, *(mark / 10 for mark in marks)])
        return cls(max(min([float(above.min()), *marks]), floor), most, True)

    def place(self, values: Values) -> Values:
        """Return how many bins from the left each value lies. NumPy's own histogram refuses a very narrow range."""
        if self.is_log:
            return np.log(np.maximum(values, self.least) / self.least) * (BINS / math.log(self.most / self.least))
        return (values - self.least) / ((self.most - self.least) / BINS or 1)

    def value(self, place: float) -> float:
        if self.is_log:
            return float(self.least * (self.most / self.least) ** (place / BINS))
        return self.least + (self.most - self.least) * place / BINS


@dataclass(frozen=True)
class Histogram:
    axis: Axis
    columns: list[Column]
    thresholds: list[Threshold]

    @classmethod
    def of(cls, kept: Values, dropped: Values, thresholds: Sequence[float]) -> "Histogram":
        axis, counts = Axis.of([kept, dropped], thresholds), np.zeros((2, BINS), int)
        sides = np.zeros((len(thresholds), 2), int)
        for bins, values in zip(counts, (kept, dropped), strict=True):
            for some in (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE)):
                bins += np.bincount(np.minimum(axis.place(some), BINS - 1).astype(int), minlength=BINS)
                for own, value in zip(sides, thresholds, strict=True):
                    own += (some < value).sum(), (some > value).sum()
        fullest = counts.sum(axis=0).max()

        def height(count: int) -> float:
            """A bin of one clip in a million must still be seen."""
            return max(float(100 * count / fullest), 2) if count else 0

        def column(at: int, own: int, other: int) -> Column:
            start = "Up" if axis.is_log and not at else figure(axis.value(at))
            title = f"{start} to {figure(axis.value(at + 1))}: {own:,} kept, {other:,} dropped"
            return Column(height(own), height(other), own + other, title)

        places = axis.place(np.array(thresholds)).tolist()
        return cls(
            axis,
            [column(at, *pair) for at, pair in enumerate(counts.T.tolist())],
            [
                Threshold(value, place, *own)
                for value, place, own in zip(thresholds, places, sides.tolist(), strict=True)
            ],
        )
