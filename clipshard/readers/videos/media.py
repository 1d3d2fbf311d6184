"""A video, or a sound file, in the place of a record. It gives what a lossless build would have stored."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby

import av

from clipshard.errors import Reason, VideoError
from clipshard.media.decoding.interface import DecodePass
from clipshard.media.picture.bars import NO_BARS, BarFinder, Bars
from clipshard.media.picture.geometry import Geometry, Image
from clipshard.media.sampling import Samples, Span, choose, clip_end, numbered
from clipshard.media.sound.mixing import TimedFrame, mix_down
from clipshard.media.sound.resampling import Sound
from clipshard.readers.videos.opening import renderer_for
from clipshard.records.clip_media import ClipMedia
from clipshard.settings import Settings

_MOST_FRAMES = 5_000_000
"""Only a damaged time gives a clip more, and to list them would take long."""


@dataclass
class SoundMedia(ClipMedia):
    """A clip that has no frames. All of its sound is decoded when any is asked for, since mixing depends on all."""

    start: Fraction
    end: Fraction
    settings: Settings
    decode_sound: Callable[[], Iterator[TimedFrame]]
    on_grid: bool

    def timestamps(self) -> Sequence[int]:
        return ()

    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        return iter(())

    @cached_property
    def _mixed(self) -> Sound:
        return mix_down(self.decode_sound(), self.start, self.end, self.settings, self.on_grid).samples

    def sound(self, start: int = 0, count: int | None = None) -> Sound | None:
        return self._mixed[start:][:count] if self.settings.decode_audio else None


class VideoMedia(SoundMedia):
    """A clip of a pass, of which only what is asked for is decoded. Use it inside `first_trusted`."""

    def __init__(self, attempt: DecodePass, start: Fraction, end: Fraction, samples: Samples, settings: Settings):
        super().__init__(start, end, settings, lambda: attempt.sound(start, end), on_grid=False)
        self._attempt, self.samples, self._numbers = attempt, samples, sorted(samples.frames)
        self._geometry: Geometry | None = None

    @classmethod
    def sampled(cls, attempt: DecodePass, span: Span, settings: Settings) -> "VideoMedia":
        """Return the clip that a build makes of a span."""
        end = clip_end(span, attempt.timeline)
        rate = settings.fps if isinstance(settings.fps, Fraction) and not settings.num_frames else 0
        if (end - span.start) * rate > _MOST_FRAMES:
            detail = f"a clip of {float(end - span.start):,.0f} s has over {_MOST_FRAMES:,} frames. Give it an end."
            raise VideoError(Reason.TOO_LARGE, detail)
        samples = choose(span.start, end, attempt.timeline, settings)
        return cls(attempt, span.start, samples.end, samples, settings)

    @classmethod
    def of_frames(cls, attempt: DecodePass, numbers: list[int], settings: Settings) -> "VideoMedia":
        """Return the clip of just these frames of the pass's timeline."""
        start, end = attempt.timeline.time(numbers[0]), attempt.timeline.time(numbers[-1])
        return cls(attempt, start, end, numbered(numbers, start, attempt.timeline), settings)

    @property
    def geometry(self) -> Geometry:
        """That of the clip's first frame, which all the others get too."""
        if self._geometry is None:
            timeline, first = self._attempt.timeline, self._numbers[0]
            bars = self._bars() if self.settings.crop_bars else NO_BARS
            if timeline.keyframes_set_size and (keyframes := bisect_right(timeline.keyframes, first)):
                first = timeline.keyframes[keyframes - 1]
            (frame,) = self._attempt.frames([first])
            self._geometry = self._geometry_of(frame, bars)
        return self._geometry

    def _geometry_of(self, frame: av.VideoFrame, bars: Bars = NO_BARS) -> Geometry:
        return Geometry.of(frame, self._attempt.pixel_aspect(frame), self.settings, bars)

    def _bars(self) -> Bars:
        frames = self._attempt.frames(list(dict.fromkeys(self._numbers)))
        finder = BarFinder(next(frames), renderer_for(self.settings).grey)
        if not finder.may_find_bars:
            return NO_BARS
        for frame in frames:
            finder.add(frame)
        return finder.bars()

    def timestamps(self) -> Sequence[int]:
        return self.samples.times_us

    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        """Go through all that it yields: a pass makes its last checks after its last frame."""
        numbers = self._numbers if steps is None else [self._numbers[step] for step in steps]
        uses = {number: len(list(same)) for number, same in groupby(numbers)}
        if confirming := self._attempt.timeline.confirming(self.start, self.end):
            uses.setdefault(confirming, 0)
        geometry = self._geometry if self._numbers[0] in uses and not self.settings.crop_bars else self.geometry
        renderer, wanted = renderer_for(self.settings), sorted(uses)
        for number, frame in zip(wanted, self._attempt.frames(wanted), strict=True):
            if uses[number]:
                geometry = self._geometry = geometry or self._geometry_of(frame)
                yield from [renderer.rgb(frame, geometry)] * uses[number]
