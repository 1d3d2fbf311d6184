"""Looks for changes of the codec's set-up in the part of a file that a seek has skipped.

Reading all of that part can cost more than decoding the clip. Encoders change their set-up at a keyframe, so where an
index lists every packet, only each keyframe and the packet before it are looked at.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice

import av

from clipshard import heartbeat
from clipshard.media.containers.demux import Packet
from clipshard.media.containers.setup import Change, CodecSetup
from clipshard.media.containers.source import Source

_HEAD = 8192
"""Bytes of a packet that hold all that comes before its first picture."""


def earlier_changes(source: Source, setup: CodecSetup, position: int, thorough: bool) -> list[Change]:
    """Return the changes before the keyframe at this byte position. `thorough` reads every packet."""
    changes = []
    with _up_to_damage():
        for change in _search(source, setup, position, thorough):
            changes += [change] if change else []
    return changes


@contextmanager
def _up_to_damage() -> Iterator[None]:
    try:
        yield
    except av.error.MemoryError:
        raise
    except av.FFmpegError:
        pass  # Damage before the clip is not the clip's. If it hides a set-up, the codec will say so.


def _search(source: Source, setup: CodecSetup, position: int, thorough: bool) -> Iterable[Change | None]:
    track = source.mp4_track
    header_may_change = (source.kind == "flv" and setup.has_extradata) or (track is not None and track.descriptions > 1)
    if setup.has_whole_setup(0) or not (setup.travels_in_packets or header_may_change):
        first = _from_start(source, position, most=1) if setup.has_x264_bugs else ()
        return map(setup.change_in, first)
    if source.kind == "flv" or header_may_change:
        return _by_reading_anew(source, setup, position)
    if thorough or source.kind not in ("mov", "avi", "matroska"):
        return map(setup.change_in, _from_start(source, position))
    if source.kind == "matroska" or (track is not None and track.is_fragmented):
        return _by_reading_on(source, setup, position)
    return _by_sample_index(source, setup, position)


@dataclass
class _Searched:
    """How far this process has searched a file, so that its next clips of that file need not do so again."""

    reached: int = 0
    changes: dict[int, Change] = field(default_factory=dict)
    """Places are numbers in the index, or byte positions in a file whose index grows as it is read."""
    resume_at: int | None = None
    """The time of the last keyframe that was reached in such a file."""

    def note(self, place: int, change: Change | None) -> None:
        if change:
            self.changes[place] = change

    def before(self, place: int) -> list[Change]:
        return [change for at, change in sorted(self.changes.copy().items()) if at < place]


def _searched(source: Source) -> _Searched:
    return source.file.remembered(("set-ups", source.video.index), _Searched)


def _from_start(source: Source, position: int, most: int | None = None) -> Iterator[Packet]:
    fresh = Source(source.file, with_sound=False)
    with closing(fresh.container):
        for packet in islice(_pictures(fresh), most):
            if (packet.pos or 0) >= position:
                return
            yield packet


def _by_reading_anew(source: Source, setup: CodecSetup, position: int) -> list[Change]:
    """Read every packet from the start. Each search goes twice as far as the last, so a file's clips need few."""
    searched = source.file.remembered(("every packet's set-up", source.video.index), _Searched)
    if searched.reached < position:
        until = max(position, 2 * searched.reached)
        with _up_to_damage():
            for packet in _from_start(source, until):
                searched.note(packet.pos or 0, setup.change_in(packet))
        searched.reached = until
    return searched.before(position)


def _by_sample_index(source: Source, setup: CodecSetup, position: int) -> list[Change]:
    """Read the head of each keyframe, and of the packet before it, where some recorders put the parameter sets."""
    entries, searched = source.video.index_entries, _searched(source)
    chunk_header = 8 if source.kind == "avi" else 0
    stop = bisect_left(range(len(entries)), position, key=lambda number: entries[number].pos + chunk_header)
    key = searched.reached
    while key <= stop and key < len(entries):
        for number in range(max(0, key - 1), key + 1):
            head = source.file.read(entries[number].pos + chunk_header, min(entries[number].size, _HEAD))
            searched.note(number, setup.change_in_bytes(memoryview(head)))
        heartbeat.beat()
        following = entries.search_timestamp(entries[key].timestamp + 1, backward=False)
        searched.reached = key = following if following > key else len(entries)
    return searched.before(stop)


def _by_reading_on(source: Source, setup: CodecSetup, position: int) -> list[Change]:
    """Read every packet that no earlier search has reached."""
    if (searched := _searched(source)).reached < position:
        fresh = Source(source.file, with_sound=False)
        with closing(fresh.container), _up_to_damage():
            if searched.resume_at is not None:
                fresh.container.seek(searched.resume_at, stream=fresh.video)
            for packet in _pictures(fresh):
                searched.note(place := packet.pos or 0, setup.change_in(packet))
                if packet.is_keyframe and place > searched.reached:
                    searched.reached, searched.resume_at = place, packet.pts
                if place >= position:
                    break
    return searched.before(position)


def _pictures(source: Source) -> Iterator[Packet]:
    return (packet for packet in source.packets() if packet.stream is source.video and packet.size)
