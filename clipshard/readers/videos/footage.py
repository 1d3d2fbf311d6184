"""The frames of a stretch of video, by number."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.media.decoding.interface import Untrusted, first_trusted
from clipshard.media.sampling import Span, clip_end
from clipshard.media.timeline import SLACK, Clock, Timeline
from clipshard.readers.videos.opening import Opened, decoding
from clipshard.settings import Settings


@dataclass(frozen=True)
class Footage:
    """Each frame's time, from one pass over the packets. With those, any frames are a seek away."""

    clock: Clock
    stamps: NDArray[np.int64]

    @classmethod
    def of(cls, file: Opened, span: Span, settings: Settings) -> "Footage":
        with decoding(file, settings) as decoder:
            timeline = first_trusted(decoder, span, lambda attempt: attempt.timeline)
        shown = timeline.between(span.start, clip_end(span, timeline))
        return cls(timeline.clock, np.array(timeline.stamps[shown.start : shown.stop], np.int64))

    def span(self, numbers: Sequence[int]) -> Span:
        """Return the span from the first of these frames to the last."""
        first, last = (self.clock.seconds(int(self.stamps[number])) for number in (numbers[0], numbers[-1]))
        return Span(first, last + SLACK)

    def shift_on(self, timeline: Timeline, numbers: Sequence[int]) -> int:
        """Return what to add to these frames' numbers to get those on a pass's timeline, which must have them all."""
        if timeline.end is None or self.span(numbers).start < timeline.end:
            clip_end(self.span(numbers), timeline)
        # Frames can share a time, and then only their order tells them apart.
        first = int(np.searchsorted(self.stamps, self.stamps[numbers[0]]))
        stamps: list[int] = self.stamps[first : numbers[-1] + 1].tolist()
        at = bisect_left(timeline.stamps, stamps[0])
        if list(timeline.stamps[at : at + len(stamps)]) != stamps:
            raise Untrusted
        return at - first
