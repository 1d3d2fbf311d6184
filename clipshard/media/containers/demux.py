"""Reads a video's packets in file order, each with a time that can be relied on."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, TypeAlias

import av

from clipshard.media.containers.jumps import Stitcher
from clipshard.media.containers.source import Source

Packet: TypeAlias = "av.Packet[Any]"
Stamped = tuple[Packet, int]
"""A packet and its time in its stream's ticks: when it is shown, or failing that, when it is decoded."""


def seek_times(source: Source, target: Fraction) -> Iterator[Fraction | None]:
    """Yield ever earlier times to seek to, as a seek can land after its target. None is the file's start."""
    if target > 0 and source.can_seek:
        back = Fraction(0)
        while back < target:
            yield target - back
            back = back * 3 + 1
    yield None


def demux(source: Source, time: Fraction | None) -> Iterator[Stamped]:
    """Yield the packets of the chosen streams from about `time` on, or from the file's start."""
    if time is not None:
        source.untouched = False
        try:
            source.container.seek(min(source.clock.ticks(time), 2**62), stream=source.video)
        except av.FFmpegError:
            return
    elif not source.untouched:
        source = source.again()
    packets = _stamp(source, after_seek=time is not None)
    if time is not None and source.kind == "mpeg":
        packets = _once_settled(packets)
    if source.has_palette:
        packets = _with_palette(packets, source.video.index)
    if source.may_jump:
        # The sound is read even if it is not wanted, since it tells a leap of the clock from a still picture.
        stitcher = None if source.can_seek else Stitcher(source.kind, source.soundtrack is not None)
        timed = ((packet, stitcher.stitched(packet, stamp) if stitcher else stamp) for packet, stamp in packets)
        packets = (pair for pair in timed if source.audio or pair[0].stream_index == source.video.index)
    yield from packets


def _stamp(source: Source, after_seek: bool = False) -> Iterator[Stamped]:
    video, timed, untimed = source.video, source.stores_presentation_times, source.has_no_times
    usual = round(1 / (source.claimed_rate or 25) / source.clock.tick) or 1
    following = {True: 0, False: 0}
    # In MPEG-PS, FFmpeg works out these codecs' missing times, if not always for the right packets.
    timed |= (
        source.kind == "mpeg"
        and video.codec_context is not None
        and video.codec_context.name in ("mpeg1video", "mpeg2video")
    )
    shift = None if not timed and source.kind in ("mpeg", "mxf") else 0
    if shift is None and after_seek:
        pictures = (pair for pair in _stamp(source.again()) if pair[0].stream_index == video.index)
        shift = next((time - (first.dts or 0) for first, time in pictures), 0)
    for packet in source.packets():
        is_video = packet.stream is video
        stamp = packet.pts if timed or not is_video else None
        if stamp is None and not untimed:
            stamp = packet.dts
        if stamp is None:
            stamp = following[is_video]
        following[is_video] = stamp + (packet.duration or usual * is_video)
        if is_video and shift != 0:
            # In these a frame is shown a fixed while after it is decoded.
            shift = (stamp if video.start_time is None else video.start_time) - stamp if shift is None else shift
            stamp += shift
        yield packet, stamp


def _once_settled(packets: Iterator[Stamped]) -> Iterator[Stamped]:
    """Leave out each stream's first packets after a seek in MPEG-PS.

    A seek lands inside a frame, whose remains take the next frame's time. Frames with no time of their own then count
    on from that wrong one, until the next that begins one of the container's packets.
    """
    starts: Counter[int] = Counter()
    for packet, stamp in packets:
        starts[packet.stream_index] += packet.pos is not None
        if starts[packet.stream_index] > 2:
            yield packet, stamp


def _with_palette(packets: Iterator[Stamped], stream: int) -> Iterator[Stamped]:
    """Repeat the palette on every keyframe. The demuxer gives it once, and decoding may begin later."""
    holder = None
    for packet, stamp in packets:
        if packet.stream_index == stream and packet.has_sidedata("palette"):
            holder = packet
        elif packet.stream_index == stream and packet.is_keyframe and holder is not None:
            packet.set_sidedata(holder.get_sidedata("palette"))
        yield packet, stamp
