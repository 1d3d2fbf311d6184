"""Each score's histogram, with clips from its low, middle and high end, by which to choose a threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.report.strips import Drawn, draw, make_glimpse
from clipshard.text import figure

_BINS = 32
_ENDS = {"Low": (0, 0.1), "Middle": (0.45, 0.55), "High": (0.9, 1)}
"""The quantiles at which clips are shown."""
_CLIPS_A_SCORE = sum(map(len, _ENDS.values()))


@dataclass(frozen=True)
class Column:
    """One bin. The heights are percentages of the fullest bin's, and the dropped clips lie on top of the kept."""

    kept: float
    dropped: float
    title: str


@dataclass(frozen=True)
class Score:
    name: str
    least: float
    median: float
    most: float
    """These three cover the records and the dropped clips alike."""
    num_dropped: int
    num_missing: int
    """Records whose value is empty or not finite."""
    only_dropped_differ: bool
    columns: list[Column]
    ends: dict[str, list[Entry]]
    """Empty if all records have one value, or the page has no more room."""


def _values(table: Any, name: str) -> NDArray[np.float64]:
    return np.asarray(table[name].to_numpy() if name in table.column_names else [], np.float64)


def _columns(kept: NDArray[np.float64], dropped: NDArray[np.float64]) -> list[Column]:
    both = np.concatenate([kept, dropped])
    # NumPy refuses a range too narrow to divide, so the bins are counted by hand.
    least, width = both.min(), np.ptp(both) / _BINS
    counts = [
        np.bincount(np.minimum((values - least) / (width or 1), _BINS - 1).astype(int), minlength=_BINS)
        for values in (kept, dropped)
    ]
    fullest = (counts[0] + counts[1]).max()

    def height(count: int) -> float:
        """A bin of one clip in a million must still be seen."""
        return max(float(100 * count / fullest), 2) if count else 0

    return [
        Column(
            kept=height(own),
            dropped=height(other),
            title=f"{figure(least + k * width)} to {figure(least + (k + 1) * width)}: {own:,} kept, {other:,} dropped",
        )
        for k, (own, other) in enumerate(zip(*counts, strict=True))
    ]


def _places(values: NDArray[np.float64]) -> dict[str, list[int]]:
    """Return the records to show at each end. None comes twice, and the very ends come first."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known) or not np.ptp(values[known]):
        return {}
    order = known[np.argsort(values[known], kind="stable")]
    ranks = {0: "Low", len(order) - 1: "High"}
    for end in ("Middle", "Low", "High"):
        for quantile in _ENDS[end]:
            ranks.setdefault(round(quantile * (len(order) - 1)), end)
    return {end: [int(order[rank]) for rank in sorted(ranks) if ranks[rank] == end] for end in _ENDS}


def survey_scores(split: Split, dropped: Any, quota: int, most_bytes: int) -> tuple[list[Score], Drawn]:
    """Return the scores that have any values, and up to `quota` small strips of their clips."""
    names = [field.name for field in split.description.fields if field.is_score]
    scores, entries = [], list[Entry]()
    with split.index() as index:
        for name in names:
            values, others = _values(index.table([name]), name), _values(dropped, name)
            kept, others = values[np.isfinite(values)], others[np.isfinite(others)]
            if not len(both := np.concatenate([kept, others])):
                continue
            has_room = len(entries) + _CLIPS_A_SCORE <= quota
            ends = {end: index.at(places) for end, places in _places(values).items()} if has_room else {}
            entries += [entry for group in ends.values() for entry in group]
            least, median, most = np.quantile(both, [0, 0.5, 1]).tolist()
            scores.append(
                Score(
                    name,
                    least=least,
                    median=median,
                    most=most,
                    num_dropped=len(others),
                    num_missing=len(values) - len(kept),
                    only_dropped_differ=least < most and not (len(kept) and np.ptp(kept)),
                    columns=_columns(kept, others),
                    ends=ends,
                )
            )
    return scores, draw(make_glimpse, split, entries, most_bytes)
