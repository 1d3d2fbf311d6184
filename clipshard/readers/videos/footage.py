"""The frames of a stretch of video, by number."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Reason, VideoError
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.picture.geometry import Geometry, Image
from clipshard.media.sampling import Span, clip_end
from clipshard.media.timeline import SLACK, Clock, Timeline
from clipshard.readers.videos.opening import Opened, decoding, renderer_for
from clipshard.settings import Settings

_UNSTEADY = "the file gives other frames than it did at first. Has it changed?"


@dataclass(frozen=True)
class Footage:
    """Each frame's time, from one pass over the packets. With those, any frames are a seek away."""

    clock: Clock
    stamps: NDArray[np.int64]

    @classmethod
    def of(cls, file: Opened, span: Span, settings: Settings) -> "Footage":
        with decoding(file, settings) as decoder:
            for attempt in decoder.passes(span):
                timeline = attempt.timeline
                shown = timeline.between(span.start, clip_end(span, timeline))
                return cls(timeline.clock, np.array(timeline.stamps[shown.start : shown.stop], np.int64))
        raise VideoError(Reason.DAMAGED, _UNSTEADY)

    def decode(self, file: Opened, numbers: Sequence[int], settings: Settings) -> list[Image]:
        """Return the frames with these numbers, which rise, as RGB."""
        # Frames can share a time, and then only their order tells them apart.
        first = int(np.searchsorted(self.stamps, self.stamps[numbers[0]]))
        stamps: list[int] = self.stamps[first : numbers[-1] + 1].tolist()
        span = Span(self.clock.seconds(stamps[0]), self.clock.seconds(stamps[-1]) + SLACK)
        renderer = renderer_for(settings)
        with decoding(file, settings) as decoder:
            for attempt in decoder.passes(span):
                try:
                    shift = _find(stamps, attempt.timeline, span) - first
                    images, geometry = [], None
                    for frame in attempt.frames([number + shift for number in numbers]):
                        geometry = geometry or Geometry.of(frame, attempt.pixel_aspect(frame), settings)
                        images.append(renderer.rgb(frame, geometry))
                except Untrusted:
                    continue
                return images
        raise VideoError(Reason.DAMAGED, _UNSTEADY)


def _find(stamps: list[int], timeline: Timeline, span: Span) -> int:
    """Return where on the timeline these frames begin."""
    if timeline.end is None or span.start < timeline.end:
        clip_end(span, timeline)
    at = bisect_left(timeline.stamps, stamps[0])
    if list(timeline.stamps[at : at + len(stamps)]) != stamps:
        raise Untrusted
    return at
