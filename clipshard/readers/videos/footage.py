"""The frames of a stretch of video, by number."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.media.decoding.interface import DecodePass, Untrusted, first_trusted
from clipshard.media.picture.geometry import Geometry, Image
from clipshard.media.sampling import Span, clip_end
from clipshard.media.timeline import SLACK, Clock, Timeline
from clipshard.media.units import MICROSECONDS
from clipshard.readers.videos.opening import Opened, decoding, renderer_for
from clipshard.records.clip_media import ClipMedia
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


@dataclass(frozen=True)
class VideoMedia(ClipMedia):
    """A stretch of a video in the place of a record: every frame of it, and no sound."""

    file: Opened
    footage: Footage
    settings: Settings

    def timestamps(self) -> list[int]:
        return [round(self.footage.clock.seconds(stamp) * MICROSECONDS) for stamp in self.footage.stamps.tolist()]

    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        numbers = range(len(self.footage.stamps)) if steps is None else steps
        if not len(numbers):
            return iter(())
        footage, settings = self.footage, self.settings
        # Frames can share a time, and then only their order tells them apart.
        first = int(np.searchsorted(footage.stamps, footage.stamps[numbers[0]]))
        stamps: list[int] = footage.stamps[first : numbers[-1] + 1].tolist()
        span = Span(footage.clock.seconds(stamps[0]), footage.clock.seconds(stamps[-1]) + SLACK)
        renderer = renderer_for(settings)

        def read(attempt: DecodePass) -> list[Image]:
            shift, images, geometry = _find(stamps, attempt.timeline, span) - first, [], None
            for frame in attempt.frames([number + shift for number in numbers]):
                geometry = geometry or Geometry.of(frame, attempt.pixel_aspect(frame), settings)
                images.append(renderer.rgb(frame, geometry))
            return images

        with decoding(self.file, settings) as decoder:
            return iter(first_trusted(decoder, span, read))


def _find(stamps: list[int], timeline: Timeline, span: Span) -> int:
    """Return where on the timeline these frames begin."""
    if timeline.end is None or span.start < timeline.end:
        clip_end(span, timeline)
    at = bisect_left(timeline.stamps, stamps[0])
    if list(timeline.stamps[at : at + len(stamps)]) != stamps:
        raise Untrusted
    return at
