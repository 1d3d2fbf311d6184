"""Follows the clock of an MPEG stream, which starts again or leaps where recordings are joined or split."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any

import av

from clipshard.media.containers.file import VideoFile

_LONGEST_GAP = {"mpegts": 10, "mpeg": 600}
"""Seconds that a stream may be ahead of the others. MPEG-PS muxers write a still picture's successor early."""
_FULL_PASS_BYTES = 16 * 2**20
_NEAREST_PROBE = 2**17
_PACK_HEADER = re.compile(rb"\0\0\x01\xba(.{6})", re.DOTALL)


class Stitcher:
    """Makes time run on over such jumps, as a player does. It takes the packets of picture and sound in file order."""

    def __init__(self, kind: str, has_sound: bool) -> None:
        # With no sound to go by, a leap forward may as well be a picture that stands still.
        self._longest_gap = _LONGEST_GAP[kind] if has_sound else float("inf")
        self._offsets = [Fraction(0)]
        self._part: dict[int, int] = {}
        self._shift: dict[int, int] = {}
        self._last: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._now: float | None = None

    @property
    def has_jumped(self) -> bool:
        return len(self._offsets) > 1

    def stitched(self, packet: "av.Packet[Any]", stamp: int) -> int:
        stream, tick = packet.stream_index, float(packet.time_base)
        decoded = stamp if packet.dts is None else packet.dts
        if stream in self._last and self._now is not None:
            ahead = (stamp + self._shift.get(stream, 0)) * tick - self._now
            if (self._last[stream] - decoded) * tick > 0.25 or ahead > self._longest_gap:
                part = self._part[stream] = self._part.get(stream, 0) + 1
                if part == len(self._offsets):  # The first stream to jump sets the offset, so both stay in step.
                    self._offsets.append((self._ends[stream] - stamp) * Fraction(packet.time_base))
                self._shift[stream] = round(self._offsets[part] / Fraction(packet.time_base))
        self._last[stream] = decoded
        stamp += self._shift.get(stream, 0)
        self._ends[stream] = max(self._ends.get(stream, stamp), stamp + (packet.duration or 0))
        self._now = stamp * tick if self._now is None else max(self._now, stamp * tick)
        return stamp


def has_jump(packets: Iterable["av.Packet[Any]"], has_sound: bool) -> bool:
    stitcher = Stitcher("mpegts", has_sound)
    for packet in packets:
        if packet.pts is not None:
            stitcher.stitched(packet, packet.pts)
        if stitcher.has_jumped:
            return True
    return False


def program_clock_runs_on(file: VideoFile) -> bool:
    """Tell whether an MPEG-PS file's clock rises without a leap, by the headers of its packs."""

    def first_from(offset: int) -> float | None:
        return next(_pack_times(file.read(offset, _NEAREST_PROBE)), None)

    def runs_on(start: int, end: int) -> bool:
        early, late = first_from(start), first_from(end)
        if early is None or late is None or is_step(early, late):
            return True
        middle = (start + end) // 2  # Probes that are far apart in a long film are no leap.
        return late > early and start < middle and runs_on(start, middle) and runs_on(middle, end)

    def is_step(early: float, late: float) -> bool:
        return 0 <= late - early < _LONGEST_GAP["mpeg"] / 2

    if offsets := probe_offsets(file.size):
        return all(runs_on(*pair) for pair in pairwise(offsets))
    times = list(_pack_times(file.read(0, file.size)))
    return len(times) > 1 and times[-1] > times[0] and all(is_step(*pair) for pair in pairwise(times))


def starts_program_clock(file: VideoFile) -> bool:
    """Tell whether an MPEG-PS file begins where its recording did, and was not cut from a longer one."""
    return next(_pack_times(file.read(0, 16)), None) == 0


def is_random_access_point(file: VideoFile, position: int) -> bool:
    """Tell whether the MPEG-TS packet at a position is marked as a place to begin decoding."""
    head = file.read(position, 10)
    head = head[max(0, head.find(b"G")) :]  # In Blu-ray's form, four bytes of time come first.
    return len(head) > 5 and bool(head[3] & 0x20 and head[4] and head[5] & 0x40)


def _pack_times(data: bytes) -> Iterator[float]:
    """Yield each pack's time in seconds. Its 33 bits come in three parts, each followed by a bit that is 1."""
    for header in _PACK_HEADER.finditer(data):
        bits = int.from_bytes(header[1])
        bits >>= 10 if bits >> 46 == 1 else 8  # MPEG-2 has two bits before the time, and MPEG-1 has four.
        if bits & 0x100010001 == 0x100010001:
            yield ((bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF) / 90000


def probe_offsets(size: int) -> list[int] | None:
    """Return where to look at a large file's clock, or None for a file that is cheap to read whole."""

    def from_an_end() -> Iterator[int]:  # A short part, such as an intro, would slip between even probes.
        distance = _NEAREST_PROBE
        while distance < size // 16:
            yield from (distance, size - distance)
            distance = distance * 3 // 2

    return sorted({*from_an_end(), *(size * part // 16 for part in range(16))}) if size > _FULL_PASS_BYTES else None
