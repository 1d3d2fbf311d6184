"""Searches a video in stretches, each in a decoder process.

Whether there is a transition at some time depends only on the frames within MARGIN_US of it. So a stretch is decoded
with that margin on both sides, and keeps what it finds in its own part:

    stretch 0   [ own part           | margin ]
    stretch 1               [ margin | own part           | margin ]
    stretch 2                                    [ margin | own part ]

The result is that of a single pass, wherever the seams lie. Stretches in which one frame stays on screen throughout
are skipped, so the cost follows the number of frames and not the length.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from clipshard.curation.shots.frames import Transition
from clipshard.curation.shots.transitions import Shot, find_transitions, shots_between
from clipshard.errors import Reason, VideoError
from clipshard.media.sampling import Span
from clipshard.settings import Settings

SHOTS_REVISION = 2
"""Raise this when a change to the detectors moves shots, so that no build reuses the remembered ones."""

MARGIN_US = 8_000_000
"""A dissolve reaches 45 steps from its middle, its rivals 64 more, and a fade that hems those in 76: 7.4 s."""
LONGEST_US, SHORTEST_US = 150_000_000, 60_000_000
"""A stretch's own part: short enough to hold in memory, and long enough to be worth its margins."""
_DAY_US = 86_400_000_000
_MOST_DAYS = 7


@dataclass(frozen=True)
class SearchStretch:
    """A decoder process's task. It yields the transitions from `start_us` up to `end_us`, as one list.

    With it comes the time of the first frame past the stretch's margin.
    """

    location: str
    start_us: int
    end_us: int | None
    sensitivity: float

    def run(self, settings: Settings) -> Iterator[tuple[list[Transition], int]]:
        from clipshard.curation.shots.reading import read_stretch

        until = None if self.end_us is None else self.end_us + MARGIN_US
        sequence, still_until = read_stretch(self.location, Span.of(max(0, self.start_us - MARGIN_US), until), settings)
        found = find_transitions(sequence, self.sensitivity) if sequence else []
        yield list(own_part(found, self.start_us, self.end_us)), still_until


def own_part(transitions: Iterable[Transition], start_us: int, end_us: int | None) -> Iterator[Transition]:
    """Yield the pieces of the transitions that lie within a stretch."""
    for each in transitions:
        first, last = max(each.start_us, start_us), each.end_us if end_us is None else min(each.end_us, end_us)
        if first <= last:
            yield dataclasses.replace(each, start_us=first, end_us=last)


def find_shots(
    location: str, end_us: int, sensitivity: float, settings: Settings, run: Callable[[Any], Iterable[Any]]
) -> list[Shot]:
    """Return the shots of a video that ends at `end_us`: at least one, in order.

    `run` yields a task's results from a decoder process. A shot that holds damage is returned like any other, so
    that it fails when it is decoded and the rest of the video does not.
    """
    if end_us > _MOST_DAYS * _DAY_US:
        raise VideoError(
            Reason.TOO_LARGE,
            f"the source lasts {end_us / _DAY_US:,.0f} days by its frames' times, and split_shots takes {_MOST_DAYS} "
            "at most. Correct its times, or number a folder's images one after the other.",
        )
    count = max(1, math.ceil(end_us / LONGEST_US), min(settings.worker_count, end_us // SHORTEST_US))
    seams = [end_us * number // count for number in range(1, count)]
    tasks = [
        SearchStretch(location, start or 0, end, float(sensitivity)) for start, end in pairwise([None, *seams, None])
    ]

    still: list[tuple[int, int]] = []

    def search(task: SearchStretch) -> list[Transition]:
        # Twice the margin, so that what is seen of a long blank picture at either end is too long for a pause.
        first, last = task.start_us - 2 * MARGIN_US, (task.end_us or end_us) + 2 * MARGIN_US
        if any(since <= first and last <= until for since, until in still):
            return []
        ((found, until),) = run(task)
        if task.end_us is not None and until - task.end_us > LONGEST_US:
            still.append((task.end_us + MARGIN_US, until))
        return list(found)

    with ThreadPoolExecutor(settings.worker_count) as threads:
        return shots_between([each for found in threads.map(search, tasks) for each in found], end_us)
