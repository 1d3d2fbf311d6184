"""When each frame of a stretch of video is on screen."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from clipshard.errors import Reason, VideoError
from clipshard.media.units import MICROSECONDS

SLACK = Fraction(1, 1000)
"""Many containers round times to the millisecond, so a frame this much too late counts as on time."""


@dataclass(frozen=True)
class Clock:
    """Converts between a stream's ticks and seconds since the file's time zero."""

    tick: Fraction
    zero: Fraction

    def seconds(self, ticks: int) -> Fraction:
        return ticks * self.tick - self.zero

    def ticks(self, seconds: Fraction) -> int:
        """Return the last tick that is no later than `seconds`."""
        return math.floor((seconds + self.zero) / self.tick)


@dataclass(frozen=True)
class Flaw:
    """A stretch that can't be shown as it was recorded. An `end` of None is for good."""

    start: Fraction
    end: Fraction | None
    reason: Reason

    def error(self) -> VideoError:
        start = max(0.0, float(self.start))
        if self.reason is Reason.TRUNCATED:
            return VideoError(self.reason, f"the file is cut short: its data ends at about {start:.2f} s.")
        until = "on" if self.end is None else f"to {float(self.end):.2f} s"
        return VideoError(self.reason, f"the video is damaged from about {start:.2f} s {until}.")


@dataclass(frozen=True)
class Timeline:
    """The frames around some clips, numbered from 0 in the order that they are shown."""

    clock: Clock
    stamps: Sequence[int]
    """Each frame's time in ticks, never falling."""
    end: Fraction | None
    """Where the video ends, or None if it goes on past these frames."""
    flaws: Sequence[Flaw] = ()
    keyframes: Sequence[int] = ()
    anchors: Sequence[int] = ()
    """The frames that later ones are predicted from, which cost nothing on the way to those."""
    keyframes_set_size: bool = False
    """Whether a frame has the size, the shape and the rotation of the last keyframe up to it."""
    confirmed_after: int = 0
    """If it is not 0, the timeline is a prediction, which holds for a frame once this many more have been decoded."""

    def time(self, frame: int) -> Fraction:
        return self.clock.seconds(self.stamps[frame])

    def microseconds(self, frames: Sequence[int]) -> list[int]:
        """Return these frames' times, rounded as `round` would, in a tenth of the time that fractions take."""
        tick, zero = self.clock.tick * MICROSECONDS, self.clock.zero * MICROSECONDS
        rise, base = tick.numerator * zero.denominator, zero.numerator * tick.denominator
        unit = tick.denominator * zero.denominator
        parts = (divmod(self.stamps[frame] * rise - base, unit) for frame in frames)
        return [whole + (2 * rest + whole % 2 > unit) for whole, rest in parts]

    def on_screen(self, first: Fraction, step: Fraction = Fraction(0), count: int = 1) -> list[int]:
        """Return the frames that a player shows at `count` times, `step` apart."""
        origin, stride = (first + SLACK + self.clock.zero) / self.clock.tick, step / self.clock.tick
        # Whole numbers over one denominator are as exact as fractions, and ten times as fast.
        base, rise = origin.numerator * stride.denominator, stride.numerator * origin.denominator
        unit = origin.denominator * stride.denominator
        return [max(0, bisect_right(self.stamps, (base + k * rise) // unit) - 1) for k in range(count)]

    def first_from(self, time: Fraction) -> int:
        """Return the number of the first frame at or after `time`."""
        return bisect_left(self.stamps, math.ceil((time + self.clock.zero) / self.clock.tick))

    def first_after(self, time: Fraction) -> int:
        return bisect_right(self.stamps, self.clock.ticks(time))

    def between(self, start: Fraction, end: Fraction) -> range:
        """Return the frames that are on screen during a clip: at least one."""
        (first,) = self.on_screen(start)
        return range(first, max(first + 1, self.first_from(end - SLACK)))

    def confirming(self, start: Fraction, end: Fraction) -> int:
        """Return the frame that must be decoded before the timeline holds for a clip, or 0 if it holds already."""
        return self.confirmed_after and min(self.between(start, end)[-1] + self.confirmed_after, len(self.stamps) - 1)
