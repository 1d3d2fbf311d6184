"""Counts a split's clips by the size and the number of frames that they were given."""

from collections import Counter
from dataclasses import dataclass

from clipshard.dataset.entries import Entry, rows_of_table
from clipshard.dataset.split import Split
from clipshard.report import charts
from clipshard.settings.shapes import Size, size
from clipshard.text import counted

_SHAPING = ("size_buckets", "frame_counts", "max_pixels", "size_multiple")
_COLUMNS = ["height", "width", "frames", "upscale"]
_MOST_BUCKETS, _MOST_COUNTS, _EXAMPLES = 12, 16, 2


@dataclass(frozen=True)
class Bucket:
    size: Size
    count: int
    enlarged: int
    frames: list[charts.Bar]
    examples: list[Entry]


@dataclass(frozen=True)
class Buckets:
    shown: list[Bucket]
    """The fullest first. One of `size_buckets` is there even if it is empty."""
    more_sizes: int
    more_clips: int


def survey_buckets(split: Split) -> Buckets | None:
    """Return None if the build was not asked for sizes or counts of the kind that generators take."""
    settings, totals = split.description.settings, Counter[Size]()
    if not any(map(settings.get, _SHAPING)):
        return None
    frames = {each: Counter[int]() for each in map(size, settings["size_buckets"] or ())}
    enlarged, places = Counter[Size](), dict[Size, list[int]]()
    rows = (row for table in split.tables(_COLUMNS) for row in rows_of_table(table.select(_COLUMNS)))
    for place, (height, width, count, upscale) in enumerate(rows):
        if count:
            frames.setdefault(own := (height, width), Counter())[count] += 1
            totals[own] += 1
            enlarged[own] += upscale > 1
            if totals[own] <= _EXAMPLES:
                places.setdefault(own, []).append(place)
    order = sorted(frames, key=lambda each: -totals[each])
    with split.index() as index:
        shown = [
            Bucket(each, totals[each], enlarged[each], _bars(frames[each]), index.at(places.get(each, [])))
            for each in order[:_MOST_BUCKETS]
        ]
    rest = order[_MOST_BUCKETS:]
    return Buckets(shown, len(rest), sum(totals[each] for each in rest)) if shown else None


def _bars(counts: Counter[int]) -> list[charts.Bar]:
    named = sorted(counts.most_common(_MOST_COUNTS), reverse=True)
    pairs = [(counted(frames, "frame"), clips) for frames, clips in named]
    rest = counts.total() - sum(clips for _, clips in named)
    return charts.bars([*pairs, *[("other counts", rest)] * bool(rest)])
