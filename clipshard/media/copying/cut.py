"""Decides whether a clip can be copied exactly, and copies it.

The packets' times say which packets a clip needs. All of them are decoded once, since nothing else shows damage inside
a packet, and the keyframe at which they begin shows how the picture is turned and shaped. Where the packets leave a
doubt, the copy is decoded too and held against the source.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from clipshard.media.containers.demux import Packet
from clipshard.media.copying.mux import mux
from clipshard.media.copying.show import show_frames
from clipshard.media.decoding import limits
from clipshard.media.decoding.clips import Media
from clipshard.media.decoding.interface import Decoder, Untrusted
from clipshard.media.decoding.output import FrameList
from clipshard.media.decoding.planned import PlannedPass
from clipshard.media.picture.geometry import Geometry
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Span, choose, clip_end
from clipshard.media.sound.mixing import mix_down
from clipshard.media.units import MICROSECONDS
from clipshard.settings import Settings

_A_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1"}
_OLDER_CODECS = {"mpeg4", "mpeg2video"}
"""MP4 holds these too, but their packets may have two frames or none, and their decoders go by the container's tags."""


@dataclass(frozen=True)
class Copied:
    video: bytes
    """An MP4 file."""
    start_us: int
    """When its first frame appears in the source, which may be a little before the clip starts."""


def copy_clip(decoder: Decoder, span: Span, settings: Settings) -> tuple[Copied, Media[Any]] | None:
    """Return the clip's file and all else about it, or None if it can't be copied exactly."""
    attempt = next(decoder.passes(span, fastest_only=True), None)
    if not isinstance(attempt, PlannedPass) or not _can_be_copied(attempt):
        return None
    samples = choose(span.start, clip_end(span, attempt.timeline), attempt.timeline, settings)
    end = samples.end
    try:
        own = attempt.packet_of[samples.frames].tolist()
        packets = range(attempt.keyframe_for(min(own), attempt.scan.stamps[own[0]]), max(own) + 1)
        geometry, pixel_aspect = _picture(attempt, packets.start, samples.frames[0], settings)
        attempt.check(packets)
        copied = _copy(attempt, packets, samples.frames, end, pixel_aspect, settings)
        if _is_doubtful(attempt) and not _shows_the_same(copied, attempt, samples.frames, geometry, settings):
            return None
    except Untrusted:
        return None
    mixed = mix_down(attempt.sound(span.start, end), span.start, end, settings) if settings.decode_audio else None
    return copied, Media.of(span, samples, geometry, FrameList(), mixed)


def _codec(attempt: PlannedPass) -> str:
    return attempt.scan.source.video.codec_context.codec.canonical_name


def _can_be_copied(attempt: PlannedPass) -> bool:
    """WebM keeps transparency beside its packets, where MP4 has no place for it."""
    scan = attempt.scan
    return _codec(attempt) in _A_FRAME_A_PACKET | _OLDER_CODECS and not (
        scan.source.alpha_codec or scan.without_picture
    )


def _is_doubtful(attempt: PlannedPass) -> bool:
    scan = attempt.scan
    # A codec that reorders frames, under times that never fall, may have been given its decoding times by mistake.
    is_out_of_order = scan.source.reorder_depth and all(earlier < later for earlier, later in pairwise(scan.stamps))
    # The copy may lack a set-up that came earlier in the file. Margins are FFmpeg's to carry over, in its own rounding.
    return bool(_codec(attempt) in _OLDER_CODECS or is_out_of_order or scan.setup.is_needed or scan.source.margins)


def _picture(attempt: PlannedPass, keyframe: int, first: int, settings: Settings) -> tuple[Geometry, Fraction]:
    """Decode the keyframe, or the clip's first frame if the source hides that one."""
    (shown,) = np.nonzero(attempt.packet_of == keyframe)
    (frame,) = attempt.frames([int(shown[0]) if len(shown) else first])
    pixel_aspect = attempt.pixel_aspect(frame)
    return Geometry.of(frame, pixel_aspect, settings), pixel_aspect


def _copy(
    attempt: PlannedPass, packets: range, frames: list[int], end: Fraction, pixel_aspect: Fraction, settings: Settings
) -> Copied:
    timeline, scan = attempt.timeline, attempt.scan
    origin, last = timeline.stamps[frames[0]], timeline.stamps[frames[-1]]
    stop = max(last + 1, math.ceil((end + timeline.clock.zero) / timeline.clock.tick))
    if frames[-1] + 1 < len(timeline.stamps):
        stop = min(stop, timeline.stamps[frames[-1] + 1])
    times = [scan.stamps[number] - origin for number in packets]
    if len(set(times)) < len(times) or sum(0 <= time < stop - origin for time in times) != len(frames):
        raise Untrusted  # The source's own edit list hides frames within the clip.
    seconds = (stop - origin) * timeline.clock.tick

    def within_limit() -> Iterator[Packet]:
        size = 0
        for packet in scan.read(packets.start, packets.stop):
            if limits.is_too_large(size := size + packet.size, settings):
                limits.check_record_size(size, seconds, settings)
            yield packet

    video = mux(scan.source.video, pixel_aspect, within_limit(), times, stop - origin)
    return Copied(video, round(timeline.time(frames[0]) * MICROSECONDS))


def _shows_the_same(
    copied: Copied, attempt: PlannedPass, frames: list[int], geometry: Geometry, settings: Settings
) -> bool:
    renderer = Renderer(settings.interpolation)
    ours = show_frames(copied.video, (len(frames), *geometry.shape), range(len(frames)), settings.interpolation)
    try:
        pairs = zip(attempt.frames(frames), ours, strict=True)
        return all(np.array_equal(renderer.rgb(frame, geometry), image) for frame, image in pairs)
    except ValueError:
        return False
