"""Works out from a scan where the video ends, and which stretches of it are lost."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, pairwise

from clipshard.errors import Reason, VideoError
from clipshard.media.containers import matroska
from clipshard.media.containers.scan import PacketScan
from clipshard.media.timeline import Flaw
from clipshard.media.units import MICROSECONDS

_LONGEST_OVERHANG = 1
"""Seconds that the sound may outlast the picture before the last frame is held to the sound's end."""


def extent(scan: PacketScan) -> tuple[Fraction | None, list[Flaw]]:
    """Return the video's end, if the scan reached it, and the flaws that show without decoding."""
    if not scan.durations:
        if scan.broke_off or scan.source.is_cut_short():
            raise VideoError(Reason.TRUNCATED, "the file is cut short before its first frame.")
        raise VideoError(Reason.NOT_VIDEO, "the video stream holds no frames.")
    flaws = [flaw_at(scan, number) for number in scan.losses]
    flaws += _lost_sound(scan)
    if scan.lost_start:
        flaws.insert(0, Flaw(Fraction(0), scan.source.clock.seconds(scan.stamps[0]), Reason.DAMAGED))
    if not scan.reached_end:
        return None, flaws
    end = _end(scan)
    cut, last = scan.source.is_cut_short(), len(scan.stamps) - 1
    partial = last in scan.losses and last - 1 not in scan.losses
    if partial or ((cut or scan.broke_off) and not _is_all_there(scan, end)):
        reason = Reason.TRUNCATED if cut or partial or matroska.is_live(scan.source.file) else Reason.DAMAGED
        start = flaw_at(scan, last).start
        if scan.sound:
            sound_end = scan.source.sound_clock.seconds(scan.sound[-1][1])
            start = min(start, sound_end) if sound_end > start - 2 else start
        flaws.insert(0, Flaw(start, None, reason))
    elif (sound_end := _sound_end(scan)) > end + _LONGEST_OVERHANG:
        end = _whole_microseconds(sound_end)
    return end, flaws


def flaw_at(scan: PacketScan, number: int) -> Flaw:
    """Return the stretch that damage in or just before a packet spoils: up to the next keyframe."""
    clock, depth = scan.source.clock, scan.source.reorder_depth
    start = min(scan.stamps[max(0, number - 1 - depth) : number + 1 + depth])
    # The damage may have swallowed frames, so times that are counted on from it are wrong too.
    timed = next(later for later in count(number + 1) if later not in scan.counted)
    key = bisect_left(scan.keys, timed)
    end = clock.seconds(scan.stamps[scan.keys[key]]) if key < len(scan.keys) else None
    stands_in_for_start = scan.from_start and start <= scan.stamps[0]  # The first frame is shown from time zero on.
    return Flaw(
        min(Fraction(0), clock.seconds(start)) if stands_in_for_start else clock.seconds(start), end, Reason.DAMAGED
    )


def _lost_sound(scan: PacketScan) -> Iterator[Flaw]:
    seconds = scan.source.sound_clock.seconds
    for since, until in scan.sound_losses:
        start = seconds(int(since)) if math.isfinite(since) else Fraction(0)
        yield Flaw(start, seconds(int(until)) if math.isfinite(until) else None, Reason.DAMAGED)


def _is_all_there(scan: PacketScan, end: Fraction) -> bool:
    """Tell whether only the index or the tags at the file's end are lost."""
    source = scan.source
    if source.kind == "avi":
        return 0 < source.video.frames <= max(scan.stamps) + 1
    if source.kind == "matroska" and matroska.is_last_frame(
        source.file, scan.last_position, len(source.container.streams)
    ):
        return True
    # If such a file is not cut, what the demuxer stumbled over lies among its frames.
    claimed = source.claimed_seconds if source.kind in ("matroska", "flv") and source.is_cut_short() else None
    # The last frame can be there while some that are shown before it are lost, so their spacing must be even too.
    times = [source.clock.seconds(stamp) for stamp in sorted(scan.stamps)[-source.reorder_depth - 18 :]]
    gaps = [later - earlier for earlier, later in pairwise([*times, end])]
    half = min(gaps) / 2
    return claimed is not None and claimed < end + source.clock.zero + half and max(gaps) < 3 * half


def _end(scan: PacketScan) -> Fraction:
    source, clock = scan.source, scan.source.clock
    last, length = max(scan.durations)
    gap = last - max((stamp for stamp in scan.stamps if stamp < last), default=last)
    usual = round(1 / (source.claimed_rate or 25) / clock.tick) or 1
    if not length or source.kind == "flv":  # FLV stores no lengths, and FFmpeg's guess can be 1 ms.
        length = min(gap or usual, usual) if source.claimed_rate else gap or usual
    if source.kind == "mov":
        # An edit list can cut the last frame short, and lengths belong to packets in decoding order.
        lengths = [other for _, other in scan.durations if other] or [length]
        claimed = (source.video.start_time or 0) + (source.video.duration or 0) - last
        if 0 < claimed <= max(lengths):
            length = claimed
        elif source.reorder_depth:
            length = min(lengths)
    end = clock.seconds(last + length)
    if clock.tick == Fraction(1, 1000) and (rate := source.claimed_rate):
        # Undo the rounding to milliseconds, so that 144 frames at 24 a second last 6 s and not 5.999 s.
        first = clock.seconds(source.video.start_time or 0)
        even = first + round((end - first) * rate) / rate
        end = even if abs(even - end) <= 2 * clock.tick else end
    return _whole_microseconds(end)


def _sound_end(scan: PacketScan) -> Fraction:
    audio = scan.source.audio
    if audio is None or scan.last_sound is None:
        return Fraction(0)
    packet, stamp = scan.last_sound
    end = stamp + (packet.duration or 0)
    if scan.source.kind == "mov" and audio.duration:  # An edit list can cut the last packet short.
        end = max(stamp, min(end, (audio.start_time or 0) + audio.duration))
    return scan.source.sound_clock.seconds(end)


def _whole_microseconds(seconds: Fraction) -> Fraction:
    return Fraction(math.floor(seconds * MICROSECONDS), MICROSECONDS)
