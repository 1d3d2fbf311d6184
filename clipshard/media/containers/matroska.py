"""Reads the few things in a Matroska or WebM file's structure that PyAV does not show."""

from collections.abc import Iterator
from dataclasses import dataclass

from clipshard.media.containers.file import VideoFile

_SEGMENT, _TRACKS, _CLUSTER, _CUES, _TAGS = 0x18538067, 0x1654AE6B, 0x1F43B675, 0x1C53BB6B, 0x1254C367
_TRACK_ENTRY, _VIDEO, _BLOCK_GROUP, _BLOCK, _SIMPLE_BLOCK = 0xAE, 0xE0, 0xA0, 0xA1, 0xA3
_BESIDE_BLOCKS = {0xE7, 0xA7, 0xAB, 0xBF, 0xEC, 0x9B, 0xFB, 0x75A1, 0x75A2}
"""A cluster's time, position and checksum, empty space, and a block's length, references and additions."""
_MARK = b"\x1a\x45\xdf\xa3"
_LARGEST_CLUSTER = 8 * 2**20


@dataclass(frozen=True)
class _Element:
    id: int
    start: int
    end: int | None
    """None in a live stream, whose writer could not know it."""


def video_fields(file: VideoFile, number: int) -> dict[int, int]:
    """Return the whole numbers in the Video element of a file's `number`-th video track, by their element ids."""
    videos = [
        video
        for tracks in _first(file, _segment(file), _TRACKS)
        for entry in _children(file, tracks)
        if entry.id == _TRACK_ENTRY
        for video in _first(file, entry, _VIDEO)
    ]
    return {
        field.id: int.from_bytes(file.read(field.start, field.end - field.start))
        for video in videos[number : number + 1]
        for field in _children(file, video)
        if field.end is not None and field.end - field.start <= 8
    }


def is_live(file: VideoFile) -> bool:
    """Tell whether the header leaves the file's size open, so that a cut in it looks like damage."""
    return file.read(0, 4) == _MARK and ((segment := _segment(file)) is None or segment.end is None)


def end_of_block_near(file: VideoFile, place: int) -> int | None:
    """Return the end of the element in the last cluster that ends at a place, or a few bytes later."""
    start = max(0, place - _LARGEST_CLUSTER)
    cluster = file.read(start, place - start).rfind(_CLUSTER.to_bytes(4))
    at = start + cluster if cluster >= 0 else None
    while at is not None and at < place:
        element = _element(file, at)
        at = None if element is None else element.start if element.id == _CLUSTER else element.end
    return at if at is not None and at <= min(place + 8, file.size) else None


def is_cut_short(file: VideoFile) -> bool:
    segment = _segment(file)
    return segment is not None and (segment.end or 0) > file.size


def is_last_frame(file: VideoFile, position: int, tracks: int) -> bool:
    """Tell whether the block whose body is at `position` is followed by nothing but other tracks, then the file's end.

    The end is the index, the tags, or where the header says that it is.
    """
    heads = (_element(file, position - back) for back in range(2, 10))
    block = next((e for e in heads if e and e.id in (_BLOCK, _SIMPLE_BLOCK) and e.start == position), None)
    others = {bytes([0x81 + number]) for number in range(min(tracks, 126))} - {file.read(position, 1)}
    segment = _segment(file)
    at = block.end if block else None
    while at is not None and at <= file.size:
        if segment and at == segment.end:
            return True
        element = _element(file, at)
        if element is None:
            return False
        if element.id in (_CUES, _TAGS):
            return True
        if element.id in (_CLUSTER, _BLOCK_GROUP):
            at = element.start
        elif element.id in (_BLOCK, _SIMPLE_BLOCK) and file.read(element.start, 1) in others:
            at = element.end
        else:
            at = element.end if element.id in _BESIDE_BLOCKS else None
    return False


def _segment(file: VideoFile) -> _Element | None:
    return next(_first(file, _Element(0, 0, file.size), _SEGMENT), None)


def _first(file: VideoFile, parent: _Element | None, wanted: int) -> Iterator[_Element]:
    """Yield the first child with this id, if one comes before the frames."""
    for child in _children(file, parent) if parent else ():
        if child.id == wanted:
            yield child
        if child.id in (wanted, _CLUSTER):
            return


def _children(file: VideoFile, parent: _Element) -> Iterator[_Element]:
    at: int | None = parent.start
    while at is not None and at < (parent.end or file.size) and (child := _element(file, at)):
        yield child
        at = child.end


def _element(file: VideoFile, at: int) -> _Element | None:
    """Read an element's id and size. Each begins with as many zero bits as it has further bytes."""
    head = file.read(at, 12)
    id_bytes = 9 - head[0].bit_length() if head else 9
    if id_bytes > 4 or len(head) <= id_bytes or not head[id_bytes]:
        return None
    size_bytes = 9 - head[id_bytes].bit_length()
    unknown = (1 << 7 * size_bytes) - 1
    size = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
    start = at + id_bytes + size_bytes
    return _Element(int.from_bytes(head[:id_bytes]), start, None if size == unknown else start + size)
