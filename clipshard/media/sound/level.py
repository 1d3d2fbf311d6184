"""Brings sound that is stored as floats within full scale, by one gain for the whole track.

Such a file may hold any values: a mix that peaks at 1.5, or 16-bit numbers that were never divided. Cutting them off
at 1 would ruin the waveform, and a gain for each clip would make a quiet clip as loud as any other.

Lossy codecs decode to floats too, but those pass 1 only by the codec's error, which players cut off.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, cast

import av
import numpy as np
from av.stream import Discard
from numpy.typing import NDArray

from clipshard import heartbeat
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.source import open_container
from clipshard.media.sound.mixing import TimedFrame, channels_of

_LOUDEST = 2.0**32
"""No program's scale goes past that of 32-bit numbers, while random bytes soon do."""


def within_full_scale(frames: Iterable[TimedFrame], file: VideoFile, stream: av.AudioStream) -> Iterator[TimedFrame]:
    """Yield a track's frames, divided by its peak if that is over 1. Values that can't be sound become NaN."""
    if not _stores_floats(stream.codec_context):
        yield from frames
        return
    peak = file.remembered(("peak", stream.index), lambda: _peak(file, stream.index))
    for time, frame in frames:
        frame.make_writable()
        for channel in _floats(frame):
            channel[~(abs(channel) <= _LOUDEST)] = np.nan
            channel /= peak
        yield time, frame


def _stores_floats(codec: av.AudioCodecContext | None) -> bool:
    is_lossless = codec is not None and codec.name.startswith(("pcm_", "wavpack", "als"))
    return bool(codec and is_lossless and codec.format and codec.format.packed.name in ("flt", "dbl"))


def _floats(frame: av.AudioFrame) -> list[NDArray[Any]]:
    return [channel for channel in channels_of(frame) if channel.dtype.kind == "f"]


def _peak(file: VideoFile, number: int) -> float:
    """Return the largest magnitude in any channel, or 1 if that is more. Damage is left for the clips that it is in."""
    peak = 1.0
    with closing(open_container(file)) as container, suppress(av.error.InvalidDataError, av.error.EOFError):
        for stream in container.streams:
            stream.discard = Discard.default if stream.index == number else Discard.all
        for packet in container.demux(cast(av.AudioStream, container.streams[number])):
            heartbeat.beat()
            with suppress(av.error.InvalidDataError):
                for channel in (channel for frame in packet.decode() for channel in _floats(frame)):
                    largest = float(abs(channel).max(where=np.isfinite(channel), initial=0))
                    peak = largest if peak < largest <= _LOUDEST else peak
    return peak
