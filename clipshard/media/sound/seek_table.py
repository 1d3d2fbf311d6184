"""Gives times to the packets of MP3, AAC and AC-3 files, which have neither times nor an index.

Their only clock is the count of the packets so far. FFmpeg would count from the start for every seek in a newly opened
file, which is quadratic over a long file's segments. So one pass notes where each second begins, and the process
remembers that.

Damage that swallows headers upsets the count. At a constant bit rate, the bytes tell how many frames it took. Otherwise
no later time is known.
"""

import math
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import xxhash

from clipshard.media.containers.demux import Packet, Stamped
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.sound_losses import Stretch
from clipshard.media.sound.framing import PADDING, frames_in, has_header, is_one_frame, is_tag

COUNTED_KINDS = {"mp3", "aac", "ac3", "eac3"}
TAIL = 8
"""Packets at a file's end that are enough to tell its last sample."""
_SPACING = 32
_REMEMBERED_FILES = 8
_SAMPLED_BYTES = 2**16
_SEARCHES = (2**12, 2**16, 2**23)
"""Bytes in which to look for a packet that is not at its position. A tag may hold a large picture."""


@dataclass(frozen=True)
class SeekTable:
    stamps: list[int]
    positions: list[int]
    tail: list[Stamped]
    losses: list[Stretch]
    uncounted: dict[int | None, int]
    """The ticks that damage has swallowed, by the position of the packet after it."""

    def before(self, stamp: int) -> tuple[int, int] | None:
        """Return the time and byte position of a packet no later than `stamp`, or None for the file's start."""
        at = bisect_right(self.stamps, stamp) - 1
        return (self.stamps[at], self.positions[at]) if at > 0 else None

    def corrected(self, packets: Iterable[Stamped], start: int | None) -> Iterator[Stamped]:
        """Take packets that are counted from the landmark at the position `start`, or from the file's start."""
        shift = 0
        for packet, stamp in packets:
            shift += self.uncounted.get(packet.pos, 0) if packet.pos != start else 0
            packet.pts = stamp + shift
            yield packet, stamp + shift


_remembered: OrderedDict[tuple[str, int, int], SeekTable] = OrderedDict()


def landmarks_of(file: VideoFile, location: str, packets: Callable[[], Iterable[Stamped]]) -> SeekTable:
    """Return a file's seek table. `packets` gives all of them, and is called only if the file is new or has changed."""
    ends = file.read(0, _SAMPLED_BYTES) + file.read(max(0, file.size - _SAMPLED_BYTES), _SAMPLED_BYTES)
    key = location, file.size, xxhash.xxh3_64_intdigest(ends)
    found = _remembered.pop(key, None) or _survey(file, packets())
    _remembered[key] = found
    if len(_remembered) > _REMEMBERED_FILES:
        _remembered.popitem(last=False)
    return found


@dataclass
class _Junk:
    """Neighbouring packets that are not one frame each."""

    stamp: int
    size: int = 0
    is_tag: bool = False
    is_padding: bool = True

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self.is_tag |= is_tag(data)
        self.is_padding &= is_one_frame(data.lstrip(b"\0"))


@dataclass
class _FrameSizes:
    seen: set[int] = field(default_factory=set)
    total: int = 0
    count: int = 0

    def add(self, size: int) -> None:
        self.seen.add(size)
        self.total, self.count = self.total + size, self.count + 1

    def frames_in(self, size: int) -> int:
        is_constant = max(self.seen) - min(self.seen) <= PADDING
        return frames_in(size, self.total / self.count) if is_constant else 0


def _survey(file: VideoFile, packets: Iterable[Stamped]) -> SeekTable:
    found, sizes, junk, shift = SeekTable([], [], [], [], {}), _FrameSizes(), None, 0
    tail: deque[Stamped] = deque(maxlen=TAIL)
    drift = 0
    for number, (packet, counted_stamp) in enumerate(packets):
        data, stamp = bytes(packet), counted_stamp + shift
        # The ADTS demuxer steps over tags and damage in silence, and leaves their bytes out of later positions.
        if packet.pos is not None and (skipped := _bytes_before(file, packet.pos + drift, data)):
            drift += len(skipped)
            if number and skipped.strip(b"\0") and not is_tag(skipped):
                found.losses.append((tail[-1][1], math.inf))
        if not is_one_frame(data):
            if junk or sizes.count or (number == 0 and has_header(data)):  # Otherwise it is what a cut has left.
                junk = junk or _Junk(stamp)
                junk.add(data)
        else:
            sizes.add(len(data))
            if junk and not junk.is_tag:
                if frames := sizes.frames_in(junk.size):
                    found.uncounted[packet.pos] = junk.stamp + frames * (packet.duration or 0) - stamp
                    shift += found.uncounted[packet.pos]
                    found.losses.append((junk.stamp, stamp := counted_stamp + shift))
                elif not junk.is_padding:
                    found.losses.append((junk.stamp, math.inf))
            junk = None
        if number % _SPACING == 0 and packet.pos is not None and not junk:
            found.stamps.append(stamp)
            found.positions.append(packet.pos + drift)
        tail.append((packet, stamp))
    found.tail.extend(tail)
    return found


def _bytes_before(file: VideoFile, position: int, packet: bytes) -> bytes:
    """Return what lies between `position` and the packet that should be there."""
    if file.read(position, len(head := packet[:16])) == head:
        return b""
    for length in _SEARCHES:
        if (at := (data := file.read(position, length)).find(head)) >= 0:
            return data[:at]
    return b""


def counted(packets: Iterable[Packet], stamp: int, ticks_a_sample: float) -> Iterator[Stamped]:
    """Yield packets with their times, given the first one's. It counts in samples, since ticks may be rounded."""
    count = round(stamp / ticks_a_sample)
    for packet in packets:
        packet.pts = stamp = round(count * ticks_a_sample)
        yield packet, stamp
        count += round((packet.duration or 0) / ticks_a_sample)
