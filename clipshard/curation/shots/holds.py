"""Tells a cut from the jump that ends a held picture.

Footage of a low rate that is stored at a higher one, a cartoon and a stalled stream show a picture for several frames.
The next picture brings all the motion of that time at once, and stands out from the frames around it as a cut does.
It does not stand out from what the shot does in as much time before and after. Nor does one slide from the others of a
quick slide show, so a jump to an unrelated picture is never put down to motion.
"""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from clipshard.curation.shots.compare import FrameComparer

_REPEAT_SHARES = (0.3, 0.03)
"""A repeat brings less than this share of the jump. The first allows for noise, and the second finds a stall in a calm
shot, between the jumps that the first has found."""
_MOST_DRIFT = 0.4
"""All of a held picture's repeats may add up to this share of the change. More is calm motion, and not noise."""
_LONGEST_US = 1_050_000
"""A picture that stays for longer is a shot of its own."""
_REACH_US = 4_000_000
_UNEVENNESS = 1.4
"""Motion may change one picture this many times as much as the others."""


def motion_over_hold(frame: int, times: list[int], levels: list[float], comparer: FrameComparer) -> float:
    """Return how much of a frame's change may be motion that a held picture hid, as a share of the picture."""
    near = range(bisect_left(times, times[frame] - _REACH_US), bisect_right(times, times[frame] + _REACH_US))
    for share in _REPEAT_SHARES:
        new = [other for other in near if other == 0 or levels[other] > share * levels[frame]]
        earlier, later = new[: new.index(frame)][::-1], new[new.index(frame) :]
        near = range(earlier[0] if earlier else near.start, later[1] if later[1:] else near.stop)
        if not earlier or earlier[0] == frame - 1 or (hold_us := times[frame] - times[earlier[0]]) > _LONGEST_US:
            continue
        if comparer.levels(earlier[0], frame - 1) > _MOST_DRIFT * levels[frame]:
            continue
        if comparer.are_unrelated(frame - 1, frame):
            break
        steps = [*_steps(earlier, times, hold_us), *_steps(later, times, hold_us)]
        changes = (comparer.change(*step) for step in steps if not comparer.are_unrelated(*step))
        return _UNEVENNESS * max(changes, default=0)
    return 0.0


def _steps(pictures: list[int], times: list[int], length_us: int) -> list[list[int]]:
    """Return up to three pairs of pictures, one after the other from the first, that are about so far apart."""
    ends = pictures[:1]
    for picture in pictures:
        if abs(times[picture] - times[ends[-1]]) >= 0.8 * length_us:
            ends.append(picture)
    longest_us = max(3 * length_us, 500_000)
    return [sorted(pair) for pair in pairwise(ends[:4]) if abs(times[pair[0]] - times[pair[1]]) <= longest_us]
