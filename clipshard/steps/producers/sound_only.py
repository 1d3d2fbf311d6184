"""Makes clips that have no frames, from a sound file or from a video's sound."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Protocol

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.source import open_container
from clipshard.media.containers.streams import moving_pictures
from clipshard.media.decoding.clips import open_decoder
from clipshard.media.decoding.interface import Decoder
from clipshard.media.decoding.limits import check_record_size
from clipshard.media.sampling import Span, clip_end
from clipshard.media.sound.mixing import TimedFrame, mix_down
from clipshard.media.sound.sound_file import SoundFile
from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.settings import Settings
from clipshard.steps.producers.base import Order, Product, Products


class _Recording(Protocol):
    def end(self) -> Fraction: ...

    def clip(self, span: Span) -> tuple[Fraction, Iterator[TimedFrame]]:
        """Return where a clip really ends, and the sound around it."""


@dataclass(frozen=True)
class _Video:
    """A video's clips get the times and the samples that they would have with frames."""

    decoder: Decoder

    def end(self) -> Fraction:
        return self.decoder.end()

    def clip(self, span: Span) -> tuple[Fraction, Iterator[TimedFrame]]:
        for attempt in self.decoder.passes(span):
            end = clip_end(span, attempt.timeline)
            return end, attempt.sound(span.start, end)
        raise VideoError(Reason.DAMAGED, "the file gives different packets each time that it is read.")


def produce(order: Order) -> Products:
    with _opened(order.location, order.settings) as recording:
        for span in dict.fromkeys(order.spans):
            try:
                yield span, _product(recording, span, order)
            except VideoError as error:
                yield span, error


def find_end(location: str, settings: Settings) -> Fraction:
    """Return where a sound file or a video ends."""
    with _opened(location, settings) as recording:
        return recording.end()


def check_end(location: str, settings: Settings) -> None:
    """Raise the VideoError that a clip would get which reaches the end of a sound file or a video."""
    with _opened(location, settings) as recording:
        recording.clip(Span(max(recording.end() - Fraction(1, 1000), Fraction(0)), None))


@contextmanager
def _opened(location: str, settings: Settings) -> Iterator[_Recording]:
    with closing(VideoFile.open(location)) as file, closing(open_container(file)) as container:
        if moving_pictures(container):
            with closing(open_decoder(file, settings)) as decoder:
                yield _Video(decoder)
        else:
            with closing(SoundFile(file, container, location, settings.audio_track)) as sound_file:
                yield sound_file


def _product(recording: _Recording, span: Span, order: Order) -> Product:
    settings, (end, frames) = order.settings, recording.clip(span)
    times = ClipFacts(
        start_us=round(span.start * MICROSECONDS),
        end_us=round(end * MICROSECONDS),
        clamped=span.end is not None and end < span.end,
    )
    if not settings.decode_audio:
        return Product(times, b"", order.raw() if order.raw else None)
    seconds = end - span.start
    check_record_size(float(seconds) * settings.sample_rate * order.format.sound.bytes_a_sample, seconds, settings)
    mixed = mix_down(frames, span.start, end, settings, on_grid=isinstance(recording, SoundFile))
    media = order.format.media(None, mixed.samples, settings.sample_rate)
    check_record_size(len(media), seconds, settings)
    raw = order.raw() if order.raw else None
    if raw and not order.format.stores_sound:
        raw.append_sound(mixed.samples)
    facts = replace(
        times,
        sample_rate=settings.sample_rate,
        num_samples=len(mixed.samples),
        has_audio=mixed.has_audio,
        notes=tuple(map(str, mixed.notes)),
    )
    return Product(facts, media, raw)
