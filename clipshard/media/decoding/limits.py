"""Refuses a clip whose record would be too large, before the work if that can be foreseen."""

import math
from fractions import Fraction
from typing import Any

from clipshard.errors import Reason, VideoError
from clipshard.media.decoding.interface import Decoder, VideoHeader
from clipshard.media.decoding.output import Output
from clipshard.media.picture.sizing import shown_width, sizing
from clipshard.media.sampling import Span
from clipshard.settings import Settings
from clipshard.settings.media import MediaSettings
from clipshard.settings.run import LimitSettings

_BYTES_A_FRAME = 600


def sound_bytes(seconds: Fraction, output: Output[Any], settings: MediaSettings) -> float:
    samples = float(seconds) * settings.sample_rate * settings.audio_channels
    return samples * output.bytes_a_sample if settings.decode_audio else 0


def expected_bytes(seconds: Fraction, header: VideoHeader, output: Output[Any], settings: MediaSettings) -> float:
    rate = settings.fps if isinstance(settings.fps, Fraction) else header.rate or 25
    if isinstance(settings.frame_counts, tuple):
        seconds = min(seconds, Fraction(settings.frame_counts[-1]) / rate)
    count = settings.num_frames or float(seconds * rate)
    shown = Fraction(header.height or 2), shown_width(header.width or 2, header.pixel_aspect, settings)
    frame = _BYTES_A_FRAME + math.prod(sizing(*shown, settings).kept) * output.bytes_a_pixel
    return min(count, settings.max_frames or count) * frame + sound_bytes(seconds, output, settings)


def is_too_large(size: float, settings: LimitSettings) -> bool:
    return size > settings.max_record_mb * 1e6


def check_record_size(size: float, seconds: Fraction, settings: LimitSettings) -> None:
    if is_too_large(size, settings):
        raise VideoError(
            Reason.TOO_LARGE,
            f"a clip of {float(seconds):,.0f} s would be a record of {size / 1e6:,.0f} MB or more, over the limit of "
            f"{settings.max_record_mb} MB. Cut it up with segment_seconds, give it an end, or raise max_record_mb.",
        )


def foresee_size(decoder: Decoder, span: Span, output: Output[Any], settings: Settings) -> None:
    """A header may lie, so the real end is looked for before a clip is refused."""
    header = decoder.header
    end = span.end or header.seconds
    if end is None or is_too_large(expected_bytes(end - span.start, header, output, settings), settings):
        real_end = decoder.end()
        seconds = min(span.end or real_end, real_end) - span.start
        check_record_size(expected_bytes(seconds, header, output, settings), seconds, settings)
