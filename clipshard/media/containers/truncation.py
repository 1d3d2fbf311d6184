"""Tells by a file's own structure whether it was cut short. FFmpeg ends such files without a word.

Recorders and file systems pad files, and some writers overstate a size, so neither of those is a cut.
"""

from collections.abc import Callable

from clipshard.media.containers import matroska, mp4
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.tags import after_tags, before_last_tag

LARGEST_OGG_PAGE = 65307
_TAIL = 2**16
_TS_PACKET = 188
_FLAC_SLACK = 8
"""A frame may end in bytes that look like padding. FFmpeg passes over this many, as too few to be another."""


def is_cut_short(kind: str, file: VideoFile) -> bool:
    """Tell whether the file's last structure is incomplete. For an MP4's media, its index must be asked too."""
    return kind in _CHECKS and _CHECKS[kind](file)


def size_without_padding(file: VideoFile) -> int:
    """Return how much of a file to show to FFmpeg, which takes padding after some formats for damage."""
    head = file.read(0, 1024)
    is_ts = any(head[first::size][:4] == b"GGGG" for first, size in ((0, 188), (4, 192), (0, 204)))
    if is_ts:
        return min(file.size, _before_padding(file) + _TS_PACKET)
    if head.startswith(b"FLV"):
        return _end_of_last_tag(file) or file.size
    if head.startswith(b"OggS"):
        return min(file.size, max(_end_of_last_page(file), _before_padding(file)))
    if head.startswith(b"GIF8"):
        return _end_of_gif(file) or file.size
    if file.read(after_tags(file, 0), 4) == b"fLaC" and before_last_tag(file) == file.size:
        return min(file.size, _before_padding(file) + _FLAC_SLACK)
    if matroska.is_live(file) and (end := _before_padding(file)) < file.size:
        return matroska.end_of_block_near(file, end) or file.size
    return file.size


def _before_padding(file: VideoFile) -> int:
    """Return where the run of 0x00 or 0xFF bytes begins that the file ends with."""
    end, filler = file.size, file.read(file.size - 1, 1)
    while end and filler in (b"\0", b"\xff"):
        start = max(0, end - _TAIL)
        if kept := len(file.read(start, end - start).rstrip(filler)):
            return start + kept
        end = start
    return end


def _tail(file: VideoFile, length: int) -> tuple[int, bytes]:
    """Return the offset and the bytes of what comes just before the padding."""
    end = _before_padding(file)
    start = max(0, end - length)
    return start, file.read(start, end - start)


def _mp4(file: VideoFile) -> bool:
    *_, last = [None, *mp4.boxes(file, 0, file.size)]
    return last is not None and last.name == b"moof" and last.end >= file.size


def _avi(file: VideoFile) -> bool:
    offset = 0
    while (head := file.read(offset, 8)).startswith(b"RIFF"):
        size = int.from_bytes(head[4:], "little")
        if size in (0, 0xFFFFFFFF):  # It was written to a pipe.
            break
        offset += 8 + size + size % 2
    return offset > file.size + 1


def _end_of_last_tag(file: VideoFile) -> int | None:
    """Each tag of an FLV is followed by its size."""

    def tag_ends_at(end: int) -> bool:
        size = int.from_bytes(file.read(end - 4, 4))
        head = file.read(end - 4 - size, 4)
        return len(head) == 4 and head[0] & 0x1F in (8, 9, 18) and int.from_bytes(head[1:]) + 11 == size

    first = _before_padding(file)  # The last tag's size may itself end in bytes that look like padding.
    return next(filter(tag_ends_at, range(first, min(first + 3, file.size) + 1)), None)


def _ts(file: VideoFile) -> bool:
    start, tail = _tail(file, _TAIL)
    for at in reversed(range(len(tail))):
        for size in (_TS_PACKET, 192, 204) if tail[at] == ord("G") else ():
            if tail[at::-size][:4].strip(b"G") == b"" and at >= size:
                end = start + at + _TS_PACKET
                # A download into space that was set aside stops inside a packet, and leaves zeros from there on.
                return end > file.size or (end + 16 < file.size and len(tail) - at < _TS_PACKET - 16 and _zeros(file))
    return True


def _zeros(file: VideoFile) -> bool:
    return file.read(file.size - 1, 1) == b"\0"


def _end_of_last_page(file: VideoFile) -> int:
    start, tail = _tail(file, LARGEST_OGG_PAGE)
    start += max(0, tail.rfind(b"OggS"))
    return start + ogg_page_size(file.read(start, 27 + 255).ljust(27, b"\0"))


def ogg_page_size(page: bytes) -> int:
    """An Ogg page has a header of 27 bytes, whose last one counts the lengths that follow."""
    return 27 + page[26] + sum(page[27 : 27 + page[26]])


def _asf(file: VideoFile) -> bool:
    """The header object is followed by the data object, and each gives its size after a name of 16 bytes."""
    header = int.from_bytes(file.read(16, 8), "little")
    return header + int.from_bytes(file.read(header + 16, 8), "little") > file.size


def mxf_footer(file: VideoFile) -> int:
    """Return where the header says that the footer is. A file that was never finished has 0."""
    head = file.read(0, 128)
    if len(head) < 128 or not head.startswith(b"\x06\x0e\x2b\x34"):
        return 0
    fields = 17 + (head[16] & 0x7F if head[16] & 0x80 else 0)
    return int.from_bytes(head[fields + 24 : fields + 32])


def _end_of_gif(file: VideoFile) -> int | None:
    """Return the place after the `;` that ends a GIF. If other bytes follow, only its blocks lead there."""

    def after_colours(end: int, flags: bytes) -> int:
        return end + (6 << (flags[0] & 7) if flags >= b"\x80" else 0)

    def walk() -> int | None:
        at = after_colours(13, file.read(10, 1))
        while (mark := file.read(at, 1)) in (b"!", b","):
            at = at + 2 if mark == b"!" else after_colours(at + 11, file.read(at + 9, 1))
            while size := int.from_bytes(file.read(at, 1)):
                at += 1 + size
            at += 1
        return at + 1 if mark == b";" else None

    end = _before_padding(file)
    return end if file.read(end - 2, 2) == b"\0;" else file.remembered("end of GIF", walk)


_CHECKS: dict[str, Callable[[VideoFile], bool]] = {
    "mov": _mp4,
    "matroska": matroska.is_cut_short,
    "avi": _avi,
    "flv": lambda file: _end_of_last_tag(file) is None,
    "mpegts": _ts,
    "ogg": lambda file: _end_of_last_page(file) > file.size,
    "asf": _asf,
    "mxf": lambda file: mxf_footer(file) > file.size,
    "gif": lambda file: _end_of_gif(file) is None,
}
