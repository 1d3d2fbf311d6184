"""Makes clips that have no frames, from a sound file or from a video's sound."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction

from clipshard.errors import VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.source import open_container
from clipshard.media.containers.streams import moving_pictures
from clipshard.media.decoding.clips import open_decoder
from clipshard.media.decoding.interface import Decoder, first_trusted
from clipshard.media.decoding.limits import check_record_size
from clipshard.media.sampling import Span, clip_end
from clipshard.media.sound.mixing import TimedFrame, mix_down
from clipshard.media.sound.sound_file import SoundFile
from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.settings import Settings
from clipshard.steps.producers.base import Order, Product, Products


def sound_of(source: SoundFile | Decoder, span: Span) -> tuple[Fraction, Iterator[TimedFrame]]:
    """Return where a clip really ends, and the sound around it. A video's are what they would be with frames."""
    if isinstance(source, SoundFile):
        return source.clip(span)
    attempt = first_trusted(source, span, lambda attempt: attempt)
    return (end := clip_end(span, attempt.timeline)), attempt.sound(span.start, end)


def produce(order: Order) -> Products:
    with open_recording(order.location, order.settings) as recording:
        for span in dict.fromkeys(order.spans):
            try:
                yield span, _product(recording, span, order)
            except VideoError as error:
                yield span, error


@contextmanager
def open_recording(location: str, settings: Settings) -> Iterator[SoundFile | Decoder]:
    with closing(VideoFile.open(location)) as file, recording_in(file, location, settings) as recording:
        yield recording


@contextmanager
def recording_in(file: VideoFile, location: str, settings: Settings) -> Iterator[SoundFile | Decoder]:
    with closing(open_container(file)) as container:
        if moving_pictures(container):
            with closing(open_decoder(file, settings)) as decoder:
                yield decoder
        else:
            with closing(SoundFile(file, container, location, settings.audio_track)) as sound_file:
                yield sound_file


def times_of(span: Span, end: Fraction) -> ClipFacts:
    return ClipFacts(
        start_us=round(span.start * MICROSECONDS),
        end_us=round(end * MICROSECONDS),
        clamped=span.end is not None and end < span.end,
    )


def _product(recording: SoundFile | Decoder, span: Span, order: Order) -> Product:
    settings, (end, frames) = order.settings, sound_of(recording, span)
    times = times_of(span, end)
    if not settings.decode_audio:
        return Product(times, b"", order.raw() if order.raw else None)
    seconds = end - span.start
    samples = float(seconds) * settings.sample_rate * settings.audio_channels
    check_record_size(samples * order.format.sound.bytes_a_sample, seconds, settings)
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
        audio_channels=settings.audio_channels,
        notes=tuple(map(str, mixed.notes)),
    )
    return Product(facts, media, raw)
