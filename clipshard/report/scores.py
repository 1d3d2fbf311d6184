"""Each score's histogram, with clips from its low, middle and high end, by which to choose a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Entry
from clipshard.dataset.index import Index
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import with_starts
from clipshard.report.histogram import Histogram
from clipshard.report.inspection.splits import finite_scores, least_median_most
from clipshard.report.near_misses import clauses_of
from clipshard.report.sampling import find_places
from clipshard.report.strips import Drawn, draw, make_glimpse

_ENDS = {"Low": (0, 0.1), "Middle": (0.45, 0.55), "High": (0.9, 1)}
"""The quantiles at which clips are shown."""
_CLIPS_A_SCORE = sum(map(len, _ENDS.values()))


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
    histogram: Histogram
    ends: dict[str, list[Entry]]
    """Empty if all records have one value, or the page has no more room."""


def _ends(index: Index, name: str, ordered: NDArray[np.float64]) -> dict[str, list[Entry]]:
    """Return the records to show at each end of the score's values. None comes twice, and the very ends come first."""
    ranks = {0: "Low", len(ordered) - 1: "High"}
    for end in ("Middle", "Low", "High"):
        for quantile in _ENDS[end]:
            ranks.setdefault(round(quantile * (len(ordered) - 1)), end)
    wanted = {rank: (float(ordered[rank]), rank - int(ordered.searchsorted(ordered[rank]))) for rank in sorted(ranks)}
    tables = with_starts(index.tables([name]))
    places = find_places(
        ((each[name].to_numpy(), start + np.arange(len(each))) for start, each in tables), wanted.values()
    )
    entries = dict(zip(wanted, index.at([places[each] for each in wanted.values()]), strict=True))
    return {end: [entry for rank, entry in entries.items() if ranks[rank] == end] for end in _ENDS}


def _score(split: Split, index: Index, name: str, has_room: bool) -> Score | None:
    """Return None if the score has no values. They lie in one array, which is reordered and never copied."""
    num_kept = 0

    def records() -> Iterator[Any]:
        nonlocal num_kept
        for table in index.tables([name]):
            num_kept += len(finite_scores([table], name))
            yield table

    if not len(both := finite_scores(chain(records(), split.dropped_tables()), name)):
        return None
    kept, dropped = both[:num_kept], both[num_kept:]
    kept.sort()
    kept_differ = bool(num_kept and kept[0] < kept[-1])
    ends = _ends(index, name, kept) if has_room and kept_differ else {}
    thresholds = {value for clause in clauses_of(split.description) for value in clause.thresholds(name)}
    histogram = Histogram.of(kept, dropped, sorted(thresholds))
    least, median, most = least_median_most(both)
    return Score(
        name,
        least=least,
        median=median,
        most=most,
        num_dropped=len(dropped),
        num_missing=split.description.num_examples - num_kept,
        only_dropped_differ=least < most and not kept_differ,
        histogram=histogram,
        ends=ends,
    )


def survey_scores(split: Split, quota: int, most_bytes: int) -> tuple[list[Score], Drawn]:
    """Return the scores that have any values, and up to `quota` small strips of their clips."""
    scores, entries = [], list[Entry]()
    with split.index() as index:
        for name in (field.name for field in split.description.fields if field.is_score):
            if score := _score(split, index, name, has_room=len(entries) + _CLIPS_A_SCORE <= quota):
                scores.append(score)
                entries += chain.from_iterable(score.ends.values())
    return scores, draw(make_glimpse, split, entries, most_bytes)
