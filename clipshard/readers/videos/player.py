"""Keeps a video's decoder where it is, so that a sample which follows another costs only its new frames."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction

import av

from clipshard.errors import VideoError
from clipshard.media.decoding.interface import DecodePass, Untrusted, first_trusted
from clipshard.media.picture.geometry import Geometry, Image
from clipshard.readers.videos.footage import Footage
from clipshard.readers.videos.media import VideoMedia
from clipshard.readers.videos.opening import Opened, decoding, renderer_for
from clipshard.settings import Settings

_AHEAD = 600
"""How many frames are planned for when samples come in order."""
_FRAMES_A_SAMPLE = 100
"""To read so many packets costs a fraction of what opening a video and seeking in it does."""


@dataclass
class _Held:
    frame: av.VideoFrame
    pixel_aspect: Fraction
    rendered: tuple[Geometry, Image] | None = None


class _Plan:
    """A pass over some of a footage's frames, and how far its decoder has come."""

    def __init__(self, attempt: DecodePass, footage: Footage, covered: range) -> None:
        self._attempt, self.footage, self._covered = attempt, footage, covered
        self._shift = footage.shift_on(attempt.timeline, covered)
        self._due, self._held = range(0), dict[int, _Held]()
        self._frames: Iterator[av.VideoFrame] = iter(())

    @property
    def can_seek(self) -> bool:
        return bool(self._attempt.timeline.keyframes)

    def covers(self, footage: Footage, numbers: range) -> bool:
        return footage is self.footage and numbers[0] in self._covered and numbers[-1] in self._covered

    def frames(self, numbers: range, is_in_order: bool) -> list[_Held]:
        self._held = {number: held for number, held in self._held.items() if number in numbers}
        if new := [number for number in numbers if number not in self._held]:
            if not self._is_on_the_way(new):
                stop = min(new[-1] + 1 + _AHEAD * is_in_order, self._covered.stop)
                self._due = range(new[0], stop, numbers.step)
                self._frames = self._attempt.frames([number + self._shift for number in self._due])
            while self._due and self._due[0] <= new[-1]:
                if (frame := next(self._frames, None)) is None:
                    raise Untrusted
                if self._due[0] in numbers:
                    self._held[self._due[0]] = _Held(frame, self._attempt.pixel_aspect(frame))
                self._due = self._due[1:]
            if not self._due:
                next(self._frames, None)  # A pass makes its last checks after its last frame.
        return [self._held[number] for number in numbers]

    def _is_on_the_way(self, numbers: list[int]) -> bool:
        """Tell whether the decoder will come to these frames, and no later keyframe would get it there sooner."""
        if not all(number in self._due for number in numbers):
            return False
        keyframes = self._attempt.timeline.keyframes
        return bisect_right(keyframes, self._due[0] + self._shift) == bisect_right(keyframes, numbers[0] + self._shift)


class Player:
    """One open video. It gives the frames that `VideoMedia` does, in whatever order they are asked for."""

    def __init__(self, file: Opened, is_remote: bool, settings: Settings) -> None:
        self.file, self._is_remote, self._settings = file, is_remote, settings
        self._renderer, self._decoder = renderer_for(settings), ExitStack()
        self._plan: _Plan | None = None
        self._last: tuple[Footage, range] | None = None
        self._samples, self._followed, self._has_trouble = 0, False, False

    @property
    def has_played(self) -> bool:
        return self._samples > 0

    def frames(self, footage: Footage, numbers: range) -> list[Image]:
        self._samples += 1
        if not self._has_trouble:
            try:
                return self._rendered(self._decoded(footage, numbers))
            except (Untrusted, VideoError):  # The cause may lie outside this sample, so it is decoded alone.
                self.stop()
                self._has_trouble = True

        def read(attempt: DecodePass) -> list[Image]:
            shift = footage.shift_on(attempt.timeline, numbers)
            return list(VideoMedia.of_frames(attempt, [each + shift for each in numbers], self._settings).frames())

        with decoding(self.file, self._settings) as decoder:
            return first_trusted(decoder, footage.span(numbers), read)

    def stop(self) -> None:
        self._plan = None
        self._decoder.close()

    def _decoded(self, footage: Footage, numbers: range) -> list[_Held]:
        last, self._last, plan = self._last, (footage, numbers), self._plan
        is_later = last is not None and last[0] is footage and last[1].start < numbers.start
        follows = is_later and last is not None and numbers.start <= last[1].stop + numbers.step
        # A loader's worker gets a batch of samples in order, and then one from further on.
        is_in_order, self._followed = follows or (is_later and self._followed), follows
        if plan is None or not plan.covers(footage, numbers):
            count = len(footage.stamps)
            covered = range(numbers[0], min(numbers[-1] + 1 + _AHEAD * is_in_order, count))
            if plan and plan.can_seek and not self._is_remote and count <= self._samples * _FRAMES_A_SAMPLE:
                covered, self._samples = range(count), 1
            self.stop()
            decoder = self._decoder.enter_context(decoding(self.file, self._settings))
            plan = self._plan = first_trusted(decoder, footage.span(covered), lambda it: _Plan(it, footage, covered))
        return plan.frames(numbers, is_in_order)

    def _rendered(self, frames: list[_Held]) -> list[Image]:
        geometry, images = Geometry.of(frames[0].frame, frames[0].pixel_aspect, self._settings), []
        for held in frames:
            if held.rendered is None or held.rendered[0] != geometry:
                held.rendered = geometry, self._renderer.rgb(held.frame, geometry)
            images.append(held.rendered[1])
        return images
