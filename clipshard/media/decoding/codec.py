"""Feeds a scan's packets to the video codec, and listens for damage."""

from bisect import bisect_right
from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.complaints import Complaints
from clipshard.media.containers.demux import Packet
from clipshard.media.containers.scan import PacketScan
from clipshard.media.containers.source import Source
from clipshard.media.picture.filters import filtered

_CHECKS = {"hevc": "explode", "png": "crccheck+explode", "apng": "crccheck+explode"}
"""These codecs hide damage unless they are asked to look for it."""


def open_codec(source: Source, max_frame_pixels: int) -> av.VideoCodecContext:
    """Return the codec of a source that nothing has been decoded from yet."""
    codec = source.video.codec_context
    if name := source.alpha_codec:
        model, codec = codec, cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
        for tag in ("width", "height", "colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(codec, tag, getattr(model, tag))
    codec.thread_count = 1
    codec.options = {"max_pixels": str(min(2**31 - 1, max_frame_pixels * 2 + 2**16))}
    if codec.name in _CHECKS:
        codec.options["err_detect"] = _CHECKS[codec.name]
    try:
        codec.open()
    except av.FFmpegError as error:
        raise VideoError(Reason.UNSUPPORTED, f"the {codec.name} video can't be set up ({error.strerror}).") from None
    return codec


class PacketDecoder:
    """Decodes runs of a scan's packets. Each frame comes back with its packet's number as its `pts`."""

    def __init__(self, scan: PacketScan, codec: av.VideoCodecContext) -> None:
        self._scan, self._codec, self._log = scan, codec, Complaints()
        self._keyframe: Packet | None = None
        self._starting = self._skipping = False
        # PyAV's frames don't tell the shape of their pixels, so the codec is asked after each keyframe.
        self._container_sets_aspect = Fraction(codec.sample_aspect_ratio or 1) != scan.source.pixel_aspect
        self._aspects: dict[int, Fraction] = {}

    def restart(self) -> None:
        """Forget all frames, so that the next packet begins a run."""
        self._codec.flush_buffers()
        self._keyframe, self._starting = None, True

    def decode(self, packet: "Packet | None", number: int, skip: bool = False) -> tuple[list[av.VideoFrame], bool]:
        """Return the frames that come out, and whether the packet is damaged. None ends a run.

        With `skip`, the packet is left out if no other frame refers to it.
        """
        codec, frames, failed = self._codec, [], False
        if packet is not None:
            if self._starting and self._scan.setup.is_needed:
                self._set_up(packet, number)
            self._starting = False
            packet.pts, packet.dts = number, None
            if skip != self._skipping:
                self._skipping, codec.skip_frame = skip, "NONREF" if skip else "DEFAULT"
        with self._log:
            try:
                frames = codec.decode(packet)
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                failed = True
        heartbeat.beat()
        if packet is not None and packet.is_keyframe:
            self._keyframe = packet
            if not self._container_sets_aspect and codec.sample_aspect_ratio:
                self._aspects[number] = Fraction(codec.sample_aspect_ratio)
        if self._log.lines:
            in_open_group = self._keyframe is None or not self._scan.setup.is_closed_start(self._keyframe)
            failed |= self._log.of_damage(in_open_group)
        return frames, failed and number not in self._scan.without_picture

    def pixel_aspect(self, frame: av.VideoFrame) -> Fraction:
        keys, usual = self._scan.keys, self._scan.source.pixel_aspect
        after = bisect_right(keys, frame.pts or 0)
        return self._aspects.get(keys[after - 1], usual) if after else usual

    def without_margins(self, frame: av.VideoFrame) -> av.VideoFrame:
        margins = self._scan.source.margins
        return filtered(frame, ("crop", margins.crop_arguments())) if margins else frame

    def _set_up(self, keyframe: Packet, number: int) -> None:
        """Bring the codec to the set-up that it would have if it had decoded the file up to here."""
        extradata, changes = self._scan.setup.at(number)
        packets: list[Packet] = [av.Packet(change) for change in changes]
        if extradata:
            side_data = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(extradata))  # type: ignore[call-arg]
            side_data.update(extradata)
            [*packets, keyframe][0].set_sidedata(side_data)
        for packet in packets:
            with suppress(av.FFmpegError):  # Codecs take the set-up in, and then complain that no picture follows.
                self._codec.decode(packet)
