"""Writes a run of packets as an MP4 file whose edit list shows only some of their frames.

A clip seldom begins at a keyframe, and its last frames may be predicted from one that is shown after them:

    packets     I  b  b  P  b  b  P  b  b  P
    edit list            |--------------|
                lead-in   the clip       tail

FFmpeg's muxer hides the lead-in if that has negative times. It can't hide the tail, so we shorten its edit.
"""

import io
import struct
from collections import deque
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import av

from clipshard.media.containers import mp4
from clipshard.media.containers.file import VideoFile
from clipshard.media.sound.aac import AacTrack

_LENGTH_AT = {b"mvhd": (16, 24), b"tkhd": (20, 28), b"elst": (8, 8)}
"""Where a box has its length in time, in its versions 0 (32 bits) and 1 (64 bits)."""
_PARENTS = {b"moov", b"trak", b"edts"}
_KEPT_TAGS = {"hvc1", "hev1", "avc1", "avc3"}
"""They say where a codec's parameter sets may be. Apple's players take only `hvc1`, and FFmpeg would write `hev1`."""
_FEWEST_TICKS = 10_000
"""FFmpeg's muxer would refine a clock that has fewer ticks a second, by a factor of its own."""


def mux(
    template: av.VideoStream,
    pixel_aspect: Fraction,
    packets: "Iterable[av.Packet[Any]]",
    times: Sequence[int],
    length: int,
    sound: AacTrack | None = None,
) -> bytes:
    """Return the file. `times` are the packets', in the template's ticks. Those from 0 to `length` are shown."""
    tick = Fraction(template.time_base or 1)
    finer = -(-_FEWEST_TICKS // tick.denominator)
    rate, scale = tick.denominator * finer, tick.numerator * finer
    # Matroska has no decoding times, and other files have wrong ones. In order, and early enough, is all they must be.
    rising = sorted(times)
    delay = max(decoded - shown for decoded, shown in zip(rising, times, strict=True))
    gaps = {time: following - time for time, following in pairwise(rising)}
    gaps[rising[-1]] = length - rising[-1] if rising[-1] < length else gaps[rising[-2]]
    options = {"fflags": "+bitexact", "avoid_negative_ts": "disabled", "use_editlist": "1", "movflags": "+write_colr"}
    options |= {"movie_timescale": str(rate), "video_track_timescale": str(rate), "strict": "unofficial"}
    file = io.BytesIO()
    with av.open(file, "w", "mp4", container_options=options) as container:
        stream = container.add_stream_from_template(template, opaque=True)
        stream.time_base, stream.codec_context.sample_aspect_ratio = Fraction(1, rate), pixel_aspect
        if (tag := template.codec_context.codec_tag) in _KEPT_TAGS:
            stream.codec_context.codec_tag = tag
        heard = deque(sound.packets(container) if sound else ())
        for old, shown, decoded in zip(packets, times, rising, strict=True):
            packet = av.Packet(memoryview(old))  # A new one, without the source's flags and side data.
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, rate), old.is_keyframe
            packet.pts, packet.dts, packet.duration = shown * scale, (decoded - delay) * scale, gaps[shown] * scale
            while heard and (heard[0].dts or 0) * heard[0].time_base <= Fraction(packet.dts, rate):
                container.mux(heard.popleft())
            container.mux(packet)
        container.mux(list(heard))
    _set_length(file, 0, file.seek(0, io.SEEK_END), length * scale)
    return file.getvalue()


def _set_length(file: io.BytesIO, start: int, end: int, length: int) -> None:
    for box in list(mp4.boxes(VideoFile(file), start, end)):
        if box.name in _PARENTS:
            _set_length(file, box.start, box.end, length)
        elif box.name in _LENGTH_AT:
            with file.getbuffer()[box.start :] as body:
                struct.pack_into(">Q" if body[0] else ">I", body, _LENGTH_AT[box.name][body[0]], length)
