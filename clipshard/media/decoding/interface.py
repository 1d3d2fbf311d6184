"""What a decoder must offer. Sampling, scaling, colour and mixing are shared, and not its job."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol, TypeVar

import av

from clipshard.errors import Reason, VideoError
from clipshard.media.sampling import Span
from clipshard.media.sound.mixing import TimedFrame
from clipshard.media.timeline import Timeline

T = TypeVar("T")


class Untrusted(Exception):
    """A pass's short cut does not hold for this file, and the next pass must be tried."""


@dataclass(frozen=True)
class VideoHeader:
    """What a file claims. It serves for early estimates, and decides nothing in a record."""

    width: int
    height: int
    pixel_aspect: Fraction
    seconds: Fraction | None
    rate: Fraction | None


class DecodePass(Protocol):
    """A stretch of a video, ready to be decoded."""

    timeline: Timeline

    def pixel_aspect(self, frame: av.VideoFrame) -> Fraction:
        """Return the shape of the pixels of a frame that `frames` has just yielded."""

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        """Yield the timeline's frames with these numbers, which rise."""

    def sound(self, start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        """Yield the sound around a clip from a fresh decoder, each frame with its time."""


class Decoder(Protocol):
    """One open video. Its methods raise VideoError for the file's faults."""

    header: VideoHeader

    def end(self) -> Fraction:
        """Return where the video ends, at far less than the cost of decoding it."""

    def passes(self, span: Span, fastest_only: bool = False) -> Iterator[DecodePass]:
        """Yield ways to decode `span`, the fastest first."""

    def close(self) -> None: ...


def first_trusted(decoder: Decoder, span: Span, read: Callable[[DecodePass], T], confirms: bool = False) -> T:
    """Return what `read` makes of the fastest pass that holds for the file.

    It is given a predicted timeline only if it `confirms` one, by decoding the frame that `Timeline.confirming` names.
    """
    for attempt in decoder.passes(span):
        if confirms or not attempt.timeline.confirmed_after:
            with suppress(Untrusted):
                return read(attempt)
    raise VideoError(Reason.DAMAGED, "the file gives different packets each time that it is read. Has it changed?")
