"""Finds hard cuts: a change from one frame to the next that stands out from those around it, and that lasts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice

from clipshard.curation.shots.compare import FrameComparer
from clipshard.curation.shots.frames import ThumbnailSequence, Transition
from clipshard.curation.shots.holds import motion_over_hold

_LEAST_CHANGE = 0.25
"""The share of the picture by which a cut must change it more than the frames around it do."""
_MOST_LIKENESS = 0.75
"""Two frames whose edges agree better than this are of one shot, whatever else has changed."""
_LEAST_LEVELS = 1.0
_REPEAT_SHARE = 0.2
"""A frame that brings less than this share of a cut's change is taken for a repeat, as in a cartoon."""
_STANDS_OUT, _CLEAR_CHANGE = 1.35, 0.8
_FLICKER_LEVELS, _CUT_UNLIKENESS = 6.0, 0.5
"""Among frames whose levels jump this much, as under a strobe, a cut may stand out by its unlikeness alone."""
_NEIGHBOURS_US, _FARTHEST_NEIGHBOUR_US = 450_000, 2_200_000
_FLASH_US = 300_000
"""A change that is undone within this time is a flash, or something that passed the lens."""


def find_cuts(sequence: ThumbnailSequence, comparer: FrameComparer, sensitivity: float) -> Iterator[Transition]:
    times: list[int] = sequence.times_us.tolist()
    levels = [0.0, *(comparer.levels(frame - 1, frame) for frame in range(1, len(times)))]
    least, most_likeness = _LEAST_CHANGE / sensitivity**0.75, _MOST_LIKENESS * sensitivity**0.25
    # The tests run from the cheapest to the dearest, and most frames fail the first or the second.
    for frame, own_levels in enumerate(levels):
        if own_levels < _LEAST_LEVELS:
            continue
        sides = _neighbours(frame, times, levels, own_levels)
        usual_levels = [_second_highest(levels[other] for other in side) for side in sides]
        if own_levels < _STANDS_OUT * _mostly_higher(usual_levels) and not (
            max(usual_levels) > _FLICKER_LEVELS and _is_most_unlike(frame, sides, comparer)
        ):
            continue
        across = min(_pairs_across(frame, times), key=lambda pair: comparer.levels(*pair))
        if comparer.levels(*across) < 0.5 * own_levels and comparer.unlikeness(*across) < _CUT_UNLIKENESS:
            continue
        if (change := comparer.change(frame - 1, frame)) < least:
            continue
        lasting = change if across == (frame - 1, frame) else min(change, comparer.change_with_light(*across))
        if lasting < max(0.7 * change, least):
            continue
        if change < _CLEAR_CHANGE:
            # Light adds to the levels, and beside that the frames of a moving shot would all seem to be repeats.
            sides = _neighbours(frame, times, levels, own_levels * (1 - comparer.light_share(frame - 1, frame)))
        usual = [
            _second_highest(comparer.change(other - 1, other) for other in side)
            if side_levels > own_levels / 2 or change < _CLEAR_CHANGE
            else change * side_levels / own_levels
            for side, side_levels in zip(sides, usual_levels, strict=True)
        ]
        spare = lasting - least
        if spare < _mostly_higher(usual) or comparer.edge_likeness(frame - 1, frame) > most_likeness:
            continue
        if spare >= motion_over_hold(frame, times, levels, comparer):
            yield Transition(times[frame], times[frame], "cut")


def _neighbours(frame: int, times: list[int], levels: list[float], own_levels: float) -> list[list[int]]:
    """Return up to three frames before a frame and three after it, repeats aside."""
    reach = min(max(_NEIGHBOURS_US, 2.2 * (times[frame] - times[frame - 1])), _FARTHEST_NEIGHBOUR_US)
    before = range(frame - 1, bisect_left(times, times[frame] - reach) - 1, -1)
    after = range(frame + 1, bisect_right(times, times[frame] + reach))
    least = _REPEAT_SHARE * own_levels
    return [list(islice((other for other in side if levels[other] > least), 3)) for side in (before, after)]


def _is_most_unlike(frame: int, sides: list[list[int]], comparer: FrameComparer) -> bool:
    if (own := comparer.unlikeness(frame - 1, frame)) < _CUT_UNLIKENESS:
        return False
    usual = [_second_highest(comparer.unlikeness(other - 1, other) for other in side) for side in sides]
    return own >= _STANDS_OUT * _mostly_higher(usual)


def _second_highest(values: Iterable[float]) -> float:
    """The highest may be another cut."""
    return sorted([0.0, 0.0, *values])[-2]


def _mostly_higher(sides: list[float]) -> float:
    """A pan that starts at once stands out from one side only. But so may a cut into a lively shot, if less."""
    return 0.75 * max(sides) + 0.25 * min(sides)


def _pairs_across(frame: int, times: list[int]) -> Iterator[tuple[int, int]]:
    """Yield each pair of a frame before `frame` and one from it on, that has at most a flash between them."""
    for first in range(max(1, bisect_left(times, times[frame] - _FLASH_US)), frame + 1):
        for after in range(frame, bisect_right(times, times[first] + _FLASH_US)):
            yield first - 1, after
