"""Turns index columns into bar charts of a bounded size."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.dataset.streaming import tally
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


def bars(counts: Iterable[tuple[str, int | None]]) -> list[Bar]:
    pairs = list(counts)
    longest = max((count or 0 for _, count in pairs), default=0) or 1
    return [Bar(name, count, 100 * (count or 0) / longest) for name, count in pairs]


def label_bars(counts: Mapping[str, int]) -> list[Bar]:
    """`counts` has the commonest first."""
    pairs: list[tuple[str, int | None]] = list(counts.items())
    if (hidden := len(pairs) - 2 * _LABELS_AT_EACH_END) > _LABELS_AT_EACH_END:
        pairs[_LABELS_AT_EACH_END:-_LABELS_AT_EACH_END] = [(f"{hidden:,} more classes", None)]
    return bars(pairs)


def label_profile(counts: Mapping[str, int]) -> str | None:
    """Return an SVG polygon, in a box 100 by 100, of log counts by rank, if `label_bars` leaves some out."""
    values = list(counts.values())
    if len(values) <= 3 * _LABELS_AT_EACH_END or not values[0]:
        return None
    heights = [100 - 100 * np.log1p(values[rank]) / np.log1p(values[0]) for rank in spread(len(values), _PROFILE_STEPS)]
    steps = (f"{100 * (k + side) / len(heights):.1f},{y:.1f}" for k, y in enumerate(heights) for side in (0, 1))
    return f"0,100 {' '.join(steps)} 100,100"


def tally_lengths(counts: Counter[float], lengths_us: Any) -> None:
    tally(counts, np.round(lengths_us / MICROSECONDS, 2))


def length_bars(lengths: Counter[float]) -> list[Bar]:
    """Count clips by length: one bar a length if there are few, or else by ranges."""
    if len(lengths) <= _MOST_BARS:
        return bars((f"{seconds:g} s", count) for seconds, count in sorted(lengths.items()))
    counts = np.histogram(list(lengths), [*_LENGTH_EDGES, np.inf], weights=list(lengths.values()))[0]
    names = [duration(edge) for edge in _LENGTH_EDGES]
    ends = [*(f"to under {name}" for name in names[1:]), "or more"]
    first, last = np.flatnonzero(counts)[[0, -1]]
    return bars((f"{names[k]} {ends[k]}", int(counts[k])) for k in range(first, last + 1))


def tally_sizes(counts: Counter[int], widths: Any, heights: Any) -> None:
    """Sound files have no size."""
    tally(counts, (widths << 32 | heights)[widths > 0])


def size_bars(sizes: Counter[int]) -> list[Bar]:
    """Count clips by their sources' sizes, the commonest first."""
    order = sorted(sizes, key=lambda size: (-sizes[size], size))
    pairs = [(f"{size >> 32} \u00d7 {size & 0xFFFFFFFF}", sizes[size]) for size in order[:_MOST_BARS]]
    if rest := order[_MOST_BARS:]:
        pairs.append((counted(len(rest), "other size"), sum(sizes[size] for size in rest)))
    return bars(pairs)
