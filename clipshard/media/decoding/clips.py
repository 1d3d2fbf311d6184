"""Decodes several clips of one video together, so that overlapping ones share their frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic

import av

from clipshard.errors import Unfit, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding import limits
from clipshard.media.decoding.builtin import BuiltinDecoder
from clipshard.media.decoding.interface import DecodePass, Decoder, Untrusted, first_trusted
from clipshard.media.decoding.output import Output, Sink
from clipshard.media.image_folder import is_image_folder, open_folder
from clipshard.media.picture.bars import NO_BARS, BarFinder, Bars
from clipshard.media.picture.depth import DIM, used_range
from clipshard.media.picture.geometry import Geometry
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Samples, Span, choose, clip_end
from clipshard.media.sound.mixing import Mixed, mix_down
from clipshard.media.sound.resampling import Sound
from clipshard.notes import Note
from clipshard.settings import Settings


@dataclass(frozen=True)
class Media(Generic[Sink]):
    """One clip's frames and sound."""

    start: Fraction
    end: Fraction
    clamped: bool
    frames: Sink
    times_us: list[int]
    frame_rate: float
    geometry: Geometry
    sound: Sound | None
    has_audio: bool
    notes: tuple[Note, ...]
    unused: Fraction
    source_rate: float

    @classmethod
    def of(cls, span: Span, samples: Samples, geometry: Geometry, frames: Sink, mixed: Mixed | None) -> "Media[Sink]":
        return cls(
            start=span.start,
            end=samples.end,
            clamped=span.end is not None and samples.end + samples.unused < span.end,
            frames=frames,
            times_us=samples.times_us,
            frame_rate=samples.rate,
            geometry=geometry,
            sound=mixed.samples if mixed else None,
            has_audio=bool(mixed and mixed.has_audio),
            notes=mixed.notes if mixed else (),
            unused=samples.unused,
            source_rate=samples.source_rate,
        )


@dataclass
class _Unfinished(Generic[Sink]):
    span: Span
    samples: Samples
    sound_bytes: float
    used_range: float = 0
    frames: Sink | None = None
    geometry: Geometry | None = None
    finder: BarFinder | None = None
    """While it has one, its frames are only looked at."""
    last_seen: int = -1


def open_decoder(file: VideoFile, settings: Settings) -> Decoder:
    """Return the decoder that the settings name."""
    if settings.decoder == "ffmpeg":
        from clipshard.media.decoding.program.decoder import ProgramDecoder

        return ProgramDecoder(file, settings)
    return BuiltinDecoder(file, settings)


@contextmanager
def open_source(location: str, settings: Settings) -> Iterator[Decoder]:
    """Yield the decoder of a video, or of a folder of images."""
    if is_image_folder(location, settings):
        yield open_folder(location, settings)
        return
    with closing(VideoFile.open(location)) as file, closing(open_decoder(file, settings)) as decoder:
        yield decoder


class ClipDecoder(Generic[Sink]):
    """Decodes clips of one video. A clip's result never depends on which others are asked for.

    With `crop_bars`, a clip that may have bars is decoded twice: once to find them, and once to be rendered.
    """

    def __init__(self, decoder: Decoder, settings: Settings, output: Output[Sink]) -> None:
        self._decoder, self._settings, self._output = decoder, settings, output
        self._bars: dict[Span, Bars] = {}
        self._grey = Renderer(settings.interpolation).grey

    def decode(self, spans: Sequence[Span]) -> Iterator[tuple[Span, Media[Sink] | VideoError]]:
        """Yield each distinct span once, with its media or the reason why it has none."""
        pending = dict.fromkeys(spans)
        for span in list(pending):
            try:
                limits.foresee_size(self._decoder, span, self._output, self._settings)
            except VideoError as error:
                del pending[span]
                yield span, error
        for is_due in (pending.__contains__, self._bars.__contains__):
            if len(due := list(filter(is_due, pending))) > 1:
                for span, result in self._together(due):
                    del pending[span]
                    yield span, result
        for span in pending:
            try:
                yield span, self._alone(span)
            except VideoError as error:
                yield span, error

    def _alone(self, span: Span) -> Media[Sink]:
        def results() -> list[tuple[Span, Media[Sink] | VideoError]]:
            return first_trusted(self._decoder, span, lambda each: list(self._from_pass(each, [span])), confirms=True)

        ((_, result),) = results() or results()
        if isinstance(result, VideoError):
            raise result
        return result

    def _together(self, spans: list[Span]) -> Iterator[tuple[Span, Media[Sink]]]:
        """Yield the clips that one pass gives. Any trouble may be a neighbour's, so the rest is left to go alone."""
        ends = [span.end for span in spans if span.end is not None]
        whole = Span(min(span.start for span in spans), max(ends) if len(ends) == len(spans) else None)
        left = dict.fromkeys(spans)
        with suppress(Untrusted, VideoError):
            for attempt in self._decoder.passes(whole, fastest_only=True):
                with suppress(Untrusted):
                    for span, result in self._from_pass(attempt, list(left)):
                        if isinstance(result, Media):
                            del left[span]
                            yield span, result
                    return
                if not attempt.timeline.confirmed_after:  # After a wrong prediction, the next pass still serves all.
                    return

    def _from_pass(self, attempt: DecodePass, spans: list[Span]) -> Iterator[tuple[Span, Media[Sink] | VideoError]]:
        """Yield nothing for a clip whose bars this pass has had to find."""
        settings, header = self._settings, self._decoder.header
        users: dict[int, list[_Unfinished[Sink]]] = defaultdict(list)
        finished_by: dict[int, list[_Unfinished[Sink]]] = defaultdict(list)
        for span in spans:
            try:
                end = clip_end(span, attempt.timeline)
                seconds = end - span.start
                limits.check_record_size(
                    limits.expected_bytes(seconds, header, self._output, settings), seconds, settings
                )
                samples = choose(span.start, end, attempt.timeline, settings)
            except VideoError as error:
                yield span, error
                continue
            sound_bytes = limits.sound_bytes(samples.end - span.start, self._output, settings)
            clip: _Unfinished[Sink] = _Unfinished(span, samples, sound_bytes)
            for number in samples.frames:
                users[number].append(clip)
            finished_by[max(*samples.frames, attempt.timeline.confirming(span.start, samples.end))].append(clip)
        wanted = sorted({*users, *finished_by})
        for number, frame in zip(wanted, attempt.frames(wanted), strict=True):
            pictures: dict[Geometry, object] = {}
            for clip in users.pop(number, ()):
                if not self._only_looks(clip, number, frame):
                    self._add(clip, frame, attempt, pictures)
            for clip in finished_by.pop(number, ()):
                if clip.finder:
                    self._bars[clip.span] = clip.finder.bars()
                else:
                    yield clip.span, self._finish(attempt, clip)

    def _only_looks(self, clip: _Unfinished[Sink], number: int, frame: av.VideoFrame) -> bool:
        if clip.last_seen < 0 and self._settings.crop_bars and clip.span not in self._bars:
            finder = BarFinder(frame, self._grey)
            clip.finder = finder if finder.may_find_bars else None
        elif clip.finder and number != clip.last_seen:
            clip.finder.add(frame)
        clip.last_seen = number
        return clip.finder is not None

    def _add(
        self, clip: _Unfinished[Sink], frame: av.VideoFrame, attempt: DecodePass, pictures: dict[Geometry, object]
    ) -> None:
        """`pictures` has the frame as other clips have rendered it."""
        settings, bars = self._settings, self._bars.get(clip.span, NO_BARS)
        try:
            geometry = clip.geometry = clip.geometry or Geometry.of(frame, attempt.pixel_aspect(frame), settings, bars)
        except Unfit as error:
            error.end = clip.samples.end
            raise
        if geometry not in pictures:
            pictures[geometry] = self._output.render(frame, geometry)
        if clip.frames is None:
            clip.frames = self._output.new_sink(geometry, clip.samples)
        clip.frames.append(pictures[geometry])
        if clip.used_range < DIM:
            clip.used_range = max(clip.used_range, used_range(frame))
        if limits.is_too_large(size := clip.sound_bytes + clip.frames.size, settings):
            limits.check_record_size(size, clip.samples.end - clip.span.start, settings)

    def _finish(self, attempt: DecodePass, clip: _Unfinished[Sink]) -> Media[Sink] | VideoError:
        assert clip.frames is not None
        assert clip.geometry is not None
        start, end, settings = clip.span.start, clip.samples.end, self._settings
        try:
            mixed = mix_down(attempt.sound(start, end), start, end, settings) if settings.decode_audio else None
        except VideoError as error:
            return error
        media = Media.of(clip.span, clip.samples, clip.geometry, clip.frames, mixed)
        return replace(media, notes=(*media.notes, Note.DIM_FRAMES)) if 0 < clip.used_range < DIM else media
