"""Decodes several clips of one video together, so that overlapping ones share their frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic

from clipshard.errors import VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding import limits
from clipshard.media.decoding.builtin import BuiltinDecoder
from clipshard.media.decoding.interface import DecodePass, Decoder, Untrusted, first_trusted
from clipshard.media.decoding.output import Output, Sink
from clipshard.media.image_folder import is_image_folder, open_folder
from clipshard.media.picture.depth import DIM, used_range
from clipshard.media.picture.geometry import Geometry
from clipshard.media.sampling import Samples, Span, choose, clip_end
from clipshard.media.sound.mixing import mix_down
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
    notes: tuple[Note, ...] = ()


@dataclass
class _Unfinished(Generic[Sink]):
    span: Span
    end: Fraction
    samples: Samples
    sound_bytes: float
    used_range: float = 0
    frames: Sink | None = None
    geometry: Geometry | None = None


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
    """Decodes clips of one video. A clip's result never depends on which others are asked for."""

    def __init__(self, decoder: Decoder, settings: Settings, output: Output[Sink]) -> None:
        self._decoder, self._settings, self._output = decoder, settings, output

    def decode(self, spans: Sequence[Span]) -> Iterator[tuple[Span, Media[Sink] | VideoError]]:
        """Yield each distinct span once, with its media or the reason why it has none."""
        pending = dict.fromkeys(spans)
        for span in list(pending):
            try:
                limits.foresee_size(self._decoder, span, self._output, self._settings)
            except VideoError as error:
                del pending[span]
                yield span, error
        if len(pending) > 1:
            for span, result in self._together(list(pending)):
                del pending[span]
                yield span, result
        for span in pending:
            try:
                yield span, self._alone(span)
            except VideoError as error:
                yield span, error

    def _alone(self, span: Span) -> Media[Sink]:
        ((_, result),) = first_trusted(
            self._decoder, span, lambda attempt: list(self._from_pass(attempt, [span])), confirms=True
        )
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
            except VideoError as error:
                yield span, error
                continue
            samples = choose(span.start, end, attempt.timeline, settings)
            clip: _Unfinished[Sink] = _Unfinished(
                span, end, samples, limits.sound_bytes(seconds, self._output, settings)
            )
            for number in samples.frames:
                users[number].append(clip)
            finished_by[max(*samples.frames, attempt.timeline.confirming(span.start, end))].append(clip)
        wanted = sorted({*users, *finished_by})
        for number, frame in zip(wanted, attempt.frames(wanted), strict=True):
            pictures: dict[Geometry, object] = {}
            for clip in users.pop(number, ()):
                geometry = clip.geometry = clip.geometry or Geometry.of(frame, attempt.pixel_aspect(frame), settings)
                if geometry not in pictures:
                    pictures[geometry] = self._output.render(frame, geometry)
                if clip.frames is None:
                    clip.frames = self._output.new_sink(geometry, clip.samples)
                clip.frames.append(pictures[geometry])
                if clip.used_range < DIM:
                    clip.used_range = max(clip.used_range, used_range(frame))
                if limits.is_too_large(size := clip.sound_bytes + clip.frames.size, settings):
                    limits.check_record_size(size, clip.end - clip.span.start, settings)
            for clip in finished_by.pop(number, ()):
                yield clip.span, self._finish(attempt, clip)

    def _finish(self, attempt: DecodePass, clip: _Unfinished[Sink]) -> Media[Sink] | VideoError:
        assert clip.frames is not None
        assert clip.geometry is not None
        start, sound, has_audio = clip.span.start, None, False
        notes: tuple[Note, ...] = ()
        if self._settings.decode_audio:
            try:
                mixed = mix_down(attempt.sound(start, clip.end), start, clip.end, self._settings)
            except VideoError as error:
                return error
            sound, has_audio, notes = mixed.samples, mixed.has_audio, mixed.notes
        if 0 < clip.used_range < DIM:
            notes += (Note.DIM_FRAMES,)
        clamped = clip.span.end is not None and clip.end < clip.span.end
        samples, geometry = clip.samples, clip.geometry
        return Media(
            start, clip.end, clamped, clip.frames, samples.times_us, samples.rate, geometry, sound, has_audio, notes
        )
