"""Finds where an MPEG-TS stream has lost data, by the counter that each of its 188-byte cells carries.

FFmpeg marks a packet near a jump of the counter as corrupt, but often the wrong one, and none for a jump in the first
packet or between two of sound. It also marks the places where whole segments are joined, at which nothing is lost. So
the cells around each mark, and before each gap in the times, are read here again.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clipshard.media.containers.demux import Packet
from clipshard.media.containers.file import VideoFile

_CELL = 188
_STRIDES = (188, 192, 204)
"""Blu-ray puts four bytes of time before each cell, and some tuners put 16 of parity after it."""
_STREAM_IDS = range(0x20, 0x1FFF)
_CELLS_A_READ = 128
_FARTHEST = 16 * 2**20
"""Bytes to follow one unit for. Only the last of a stream that has ended seems longer."""
_WIDEST_JOIN = 90_000
"""Segments that were encoded apart may leave up to a second between them."""


class Mark(NamedTuple):
    """What is kept of a packet. A *unit* (PES) is one that has a position, with those after it that have none."""

    position: int | None
    stamp: int
    decoded: int
    duration: int
    shift: int
    """What has been added to its times, to make them run on over a jump of the clock."""
    is_keyframe: bool
    is_corrupt: bool

    @classmethod
    def of(cls, packet: Packet, stamp: int) -> "Mark":
        own = next(time for time in (packet.pts, packet.dts, stamp) if time is not None)
        decoded = stamp if packet.dts is None else packet.dts + stamp - own
        return cls(packet.pos, stamp, decoded, packet.duration or 0, stamp - own, packet.is_keyframe, packet.is_corrupt)


class Loss(NamedTuple):
    """Data is lost in or after the packets with these numbers. Those from `stop` on are whole."""

    first: int
    stop: int


@dataclass(frozen=True)
class _Jump:
    """The first jump of the counter from a unit's start to the next one's."""

    is_inside: bool
    follows_stuffing: bool = False
    """The cell before it is not full, which only the last of a unit is."""
    is_restart: bool = False
    """The counters of the table of programmes and of every stream since then begin at 0, as in a new file."""


def transport_losses(file: VideoFile, pid: int, marks: Sequence[Mark], is_sound: bool) -> Iterator[Loss]:
    """Yield the losses among neighbouring packets of one stream, in order."""
    starts = [number for number, mark in enumerate(marks) if mark.position is not None]
    marked = {max(0, bisect_right(starts, number) - 1) for number, mark in enumerate(marks) if mark.is_corrupt}
    suspects = {0, 1, len(starts) - 1, *(unit + later for unit in marked for later in range(3))}
    suspects |= {unit for unit, at in enumerate(starts[1:]) if _has_gap(marks[at - 1], marks[at])}
    stride, bounds = _stride(file), [*starts, len(marks)]
    jumps = {
        unit: _jump(_cells(file, pid, marks[starts[unit]].position or 0, stride), pid)
        for unit in sorted(suspects)
        if 0 <= unit < len(starts)
    }
    for unit, jump in jumps.items():
        first, stop = bounds[unit], bounds[unit + 1]
        if jump is None:
            # Sixteen lost cells leave the counter in step. Some muxers never count, and their sound is whole.
            is_explained = unit not in marked or jumps.get(unit + 1) or jumps.get(unit + 2)
            if not is_explained and (not is_sound or (stop < len(marks) and _has_gap(marks[stop - 1], marks[stop]))):
                yield Loss(first, stop)
        elif jump.is_inside:
            yield Loss(first, stop)
        elif stop < len(marks) and not _is_join(jump, marks[stop - 1], marks[stop]):
            yield Loss(stop - 1, stop)


def begins_recording(file: VideoFile, pid: int, position: int) -> bool:
    """Tell whether the unit at a position is marked as a start and counts from 0, so that no cut has torn it."""
    head = next(_cells(file, pid, position, _CELL), None)
    return head is not None and head[3] & 0x2F == 0x20 and head[4] > 0 and bool(head[5] & 0x40)


def _has_gap(before: Mark, after: Mark, allowed: int = 0) -> bool:
    return before.duration > 0 and after.decoded - before.decoded > before.duration * 3 // 2 + allowed


def _is_join(jump: _Jump, before: Mark, after: Mark) -> bool:
    if not after.is_keyframe:
        return False
    if before.shift != after.shift:
        return True
    if jump.is_restart:
        return not _has_gap(before, after, _WIDEST_JOIN)
    return jump.follows_stuffing and not _has_gap(before, after)


def _jump(cells: Iterator[bytes], pid: int) -> _Jump | None:
    """Take the heads of the cells from a unit's first on."""
    counter, is_stuffed = None, False
    first_counts: dict[int, int] = {}
    for head in cells:
        owner, starts_unit, count = int.from_bytes(head[1:3]) & 0x1FFF, bool(head[1] & 0x40), head[3] & 0x0F
        if owner == count == 0:
            first_counts = {owner: count}
        elif first_counts and starts_unit and owner in _STREAM_IDS:
            first_counts.setdefault(owner, count)
        if owner != pid:
            continue
        has_field, has_payload = bool(head[3] & 0x20), bool(head[3] & 0x10)
        if has_field and head[4] and head[5] & 0x80 and counter is not None:  # The muxer says that it counts anew.
            counter = count - has_payload
        if not has_payload:
            continue
        if counter is not None:
            step = (count - counter) % 16
            if step > 1 or (starts_unit and step == 0):
                return _Jump(not starts_unit, is_stuffed, pid in first_counts and not any(first_counts.values()))
            if starts_unit:
                return None
        counter, is_stuffed = count, has_field
    return None


def _stride(file: VideoFile) -> int:
    head = file.read(0, 2048)
    return next((size for size in _STRIDES if any(head[at::size][:5] == b"GGGGG" for at in range(size))), _CELL)


def _cells(file: VideoFile, pid: int, position: int, stride: int) -> Iterator[bytes]:
    """Yield the first six bytes of each cell, from the one that starts the unit at about `position`."""
    start = re.escape(b"G" + (0x4000 | pid & 0x1FFF).to_bytes(2))
    if (first := re.search(start, file.read(position, 24))) is None:
        return
    offset = position + first.start()
    while offset < position + _FARTHEST and len(data := file.read(offset, _CELLS_A_READ * stride)) >= _CELL:
        at = 0
        while at + _CELL <= len(data):
            if data[at] == ord("G"):
                yield data[at : at + 6]
                at += stride
            else:
                at = found if (found := data.find(b"G", at)) >= 0 else len(data)
        offset += at
