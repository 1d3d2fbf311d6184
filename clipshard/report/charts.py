"""Turns index columns into bar charts of a bounded size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.media.units import MICROSECONDS
from clipshard.report.inspection.splits import spread
from clipshard.text import counted, duration

_MOST_BARS = 8
_LABELS_AT_EACH_END = 8
_PROFILE_STEPS = 200
_LENGTH_EDGES = (0, 0.5, 1, 2, 3, 5, 8, 12, 20, 30, 60, 120, 300, 600, 1800, 3600)


@dataclass(frozen=True)
class Bar:
    name: str
    count: int | None
    """None for a line that only says what is left out."""
    percent: float = 0
    """Of the longest bar."""


def _bars(counts: Iterable[tuple[str, int | None]]) -> list[Bar]:
    pairs = list(counts)
    longest = max((count or 0 for _, count in pairs), default=0) or 1
    return [Bar(name, count, 100 * (count or 0) / longest) for name, count in pairs]


def label_bars(counts: Mapping[str, int]) -> list[Bar]:
    """`counts` has the commonest first."""
    pairs: list[tuple[str, int | None]] = list(counts.items())
    if (hidden := len(pairs) - 2 * _LABELS_AT_EACH_END) > _LABELS_AT_EACH_END:
        pairs[_LABELS_AT_EACH_END:-_LABELS_AT_EACH_END] = [(f"{hidden:,} more classes", None)]
    return _bars(pairs)


def label_profile(counts: Mapping[str, int]) -> str | None:
    """Return an SVG polygon, in a box 100 by 100, of log counts by rank, if `label_bars` leaves some out."""
    values = list(counts.values())
    if len(values) <= 3 * _LABELS_AT_EACH_END or not values[0]:
        return None
    heights = [100 - 100 * np.log1p(values[rank]) / np.log1p(values[0]) for rank in spread(len(values), _PROFILE_STEPS)]
    steps = (f"{100 * (k + side) / len(heights):.1f},{y:.1f}" for k, y in enumerate(heights) for side in (0, 1))
    return f"0,100 {' '.join(steps)} 100,100"


def length_bars(lengths_us: Any) -> list[Bar]:
    """Count clips by length: one bar a length if there are few, or else by ranges."""
    seconds = np.round(lengths_us / MICROSECONDS, 2)
    values, counts = np.unique(seconds, return_counts=True)
    if len(values) <= _MOST_BARS:
        return _bars((f"{value:g} s", int(count)) for value, count in zip(values, counts, strict=True))
    counts = np.histogram(seconds, [*_LENGTH_EDGES, np.inf])[0]
    names = [duration(edge) for edge in _LENGTH_EDGES]
    ends = [*(f"to under {name}" for name in names[1:]), "or more"]
    first, last = np.flatnonzero(counts)[[0, -1]]
    return _bars((f"{names[k]} {ends[k]}", int(counts[k])) for k in range(first, last + 1))


def size_bars(widths: Any, heights: Any) -> list[Bar]:
    """Count clips by their sources' sizes, the commonest first. Sound files have none."""
    sizes, counts = np.unique((widths << 32 | heights)[widths > 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    pairs = [(f"{sizes[k] >> 32} \u00d7 {sizes[k] & 0xFFFFFFFF}", int(counts[k])) for k in order[:_MOST_BARS]]
    if len(rest := order[_MOST_BARS:]):
        pairs.append((counted(len(rest), "other size"), int(counts[rest].sum())))
    return _bars(pairs)
