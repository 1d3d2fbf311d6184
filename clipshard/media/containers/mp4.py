"""Reads the few things in an MP4 or QuickTime header that PyAV does not show."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from clipshard.media.containers.file import VideoFile

SAMPLE_ENTRY_FIELDS = 78
"""Bytes of a video's sample description that come before the boxes in it."""


class Readable(Protocol):
    def read(self, offset: int, length: int) -> bytes: ...


@dataclass(frozen=True)
class Atom:
    """The name of a box, and where its body lies. A cut file's last box ends past the file's end."""

    name: bytes
    start: int
    end: int


@dataclass(frozen=True)
class TrackHeader:
    """What the header says of one video track."""

    width: int
    height: int
    matrix: tuple[int, int, int, int]
    """The display matrix's a, b, c and d."""
    descriptions: int
    """How many codec set-ups the track switches between."""
    clean_aperture: bytes
    """The body of the `clap` box, or nothing."""
    is_fragmented: bool
    """The header lists only some of the packets, or none."""


def boxes(file: Readable, start: int, end: int) -> Iterator[Atom]:
    """Yield the boxes that follow each other from `start`."""
    while start + 8 <= end and len(head := file.read(start, 16)) >= 8:
        size, name = struct.unpack_from(">I4s", head)
        size, head_size = (int.from_bytes(head[8:]), 16) if size == 1 else (size, 8)
        if size < head_size:
            return
        yield Atom(name, start + head_size, start + size)
        start += size


def find_track(file: VideoFile, track_id: int) -> TrackHeader | None:
    """Return a video track's description, or None if the header is laid out in some other way."""
    movie = inside(file, Atom(b"", 0, file.size), b"moov")
    if movie is None:
        return None
    for track in boxes(file, movie.start, movie.end):
        header = inside(file, track, b"tkhd") if track.name == b"trak" else None
        fields = file.read(header.start, 96).ljust(96, b"\0") if header else b""
        id_at, matrix_at = (20, 52) if fields[:1] == b"\1" else (12, 40)
        if not fields or int.from_bytes(fields[id_at : id_at + 4]) != track_id:
            continue
        table = inside(file, track, b"mdia", b"minf", b"stbl", b"stsd")
        entries = list(boxes(file, table.start + 8, table.end)) if table else []
        if not entries:
            return None
        width, height = struct.unpack(">HH", file.read(entries[0].start + 24, 4).ljust(4, b"\0"))
        aperture = inside(file, Atom(b"", entries[0].start + SAMPLE_ENTRY_FIELDS, entries[0].end), b"clap")
        a, b, _, c, d = struct.unpack_from(">5i", fields, matrix_at)
        clap = file.read(aperture.start, 32) if aperture else b""
        return TrackHeader(width, height, (a, b, c, d), len(entries), clap, inside(file, movie, b"mvex") is not None)
    return None


def inside(file: Readable, parent: Atom, *path: bytes) -> Atom | None:
    child = next((box for box in boxes(file, parent.start, parent.end) if box.name == path[0]), None)
    return inside(file, child, *path[1:]) if child and path[1:] else child
