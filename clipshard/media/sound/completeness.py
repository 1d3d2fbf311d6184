"""Tells by a sound file's own structure whether its start or its end is lost. FFmpeg may not say a word of either."""

import math
import re
from fractions import Fraction

from clipshard.media.containers.demux import Packet
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.sound_chunks import sound_layout
from clipshard.media.containers.sound_headers import is_placeholder
from clipshard.media.containers.tags import after_tags
from clipshard.media.containers.truncation import LARGEST_OGG_PAGE, is_cut_short, ogg_page_size
from clipshard.media.sound.framing import PADDING, is_tag, stated_size

_SLACK = Fraction(1, 20)
_STATE_THEIR_LENGTH = {"flac": Fraction(0), "aiff": _SLACK, "mov": _SLACK, "matroska": Fraction(1)}
"""The containers whose header gives the length, and the seconds by which an intact file may fall short of it."""
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_XING_OFFSETS = (13, 21, 36)
"""How far into its frame the mark is, by the frame's version and channels."""
_XING_REACH = 4000


def is_truncated(file: VideoFile, kind: str, first: Packet, last: Packet, missing: Fraction) -> bool:
    """Take a file's first and last packets, and the seconds by which they fall short of what FFmpeg says it lasts."""
    if layout := sound_layout(file):
        return layout.is_cut
    if kind == "flac" and _flac_was_streamed(file):
        return False
    if kind == "mp3":
        # Without a Xing frame, or for joined files, FFmpeg's length is a guess from the bit rate.
        return last.size < stated_size(bytes(last)) or (missing > _SLACK and _xing_end(file, first) > file.size)
    if kind == "aac":
        return last.size < stated_size(bytes(last))
    if kind in _STATE_THEIR_LENGTH:
        return missing > _STATE_THEIR_LENGTH[kind] or (kind == "mov" and last.is_corrupt)
    return is_cut_short(kind, file)


def _flac_was_streamed(file: VideoFile) -> bool:
    """An encoder that writes to a pipe takes its length from the header of a WAV, which may have come from one too."""
    fields = int.from_bytes(file.read(after_tags(file, 0) + 18, 8))
    channels, bits, count = (fields >> 41 & 7) + 1, (fields >> 36 & 31) + 1, fields & (2**36 - 1)
    return is_placeholder(count * channels * -(-bits // 8))


def _xing_end(file: VideoFile, first: Packet) -> int:
    """Return about where the frame before an MP3's first says that the data ends, or 0 if there is no such frame."""
    if (mark := _xing_mark(file, first)) is None or int.from_bytes(file.read(mark + 7, 1)) & 3 != 3:
        return 0
    return mark + int.from_bytes(file.read(mark + 12, 4)) - max(_XING_OFFSETS)


def _xing_mark(file: VideoFile, first: Packet) -> int | None:
    start = max(0, (first.pos or 0) - _XING_REACH)
    head = file.read(start, (first.pos or 0) - start)
    at = max(head.rfind(b"Xing\0\0\0"), head.rfind(b"Info\0\0\0"))
    return start + at if at >= 0 else None


def skips_first_sound(file: VideoFile, kind: str, first: Packet) -> bool:
    """Tell whether the demuxer has stepped over sound that lies between the file's headers and its first packet."""
    position = first.pos or 0
    if kind == "mp3" and (mark := _xing_mark(file, first)) is not None:
        frames = (mark - offset for offset in _XING_OFFSETS)
        end = max(frame + stated_size(file.read(frame, 4)) for frame in frames) + PADDING
        skipped = file.read(end, position - end).strip(b"\0") if end > mark else b""
        return bool(skipped) and not is_tag(skipped)
    if kind == "flac" and first.pts:
        # A first frame whose own number is 0 has a later time only if the parser has run it into the next.
        return _end_of_flac_headers(file) < position or bytes(first)[4:5] == b"\0"
    offset = 0
    while kind == "ogg" and offset < position:
        page = file.read(offset, 27 + 255)
        if not page.startswith(b"OggS") or len(page) < 27:
            return offset > 0  # A tag may come before the first page.
        if int.from_bytes(page[6:14], "little", signed=True) > 0 and page[14:18] == file.read(position + 14, 4):
            return True  # Pages of headers have no time.
        offset += ogg_page_size(page)
    return kind == "ogg" and offset > position


def _end_of_flac_headers(file: VideoFile) -> float:
    offset = 4
    while file.read(0, 4) == b"fLaC" and len(head := file.read(offset, 4)) == 4:
        offset += 4 + int.from_bytes(head[1:])
        if head[0] & 0x80:
            return offset
    return math.inf


def is_chained_flac(file: VideoFile) -> bool:
    """Tell whether a second header follows the first. Nothing else shows it, so the whole file is searched."""
    return file.remembered("is chained", lambda: file.find(_FLAC_START, file.find(_FLAC_START, 0) + 1) < file.size)


def is_chained_ogg(file: VideoFile) -> bool:
    """Tell whether the last page belongs to a stream that does not begin at the file's start."""
    serials, offset = set(), 0
    while (page := file.read(offset, 27 + 255)).startswith(b"OggS\0\2") and len(page) > 27:
        serials.add(page[14:18])
        offset += ogg_page_size(page)
    tail = file.read(max(0, file.size - LARGEST_OGG_PAGE), LARGEST_OGG_PAGE)
    at = tail.rfind(b"OggS\0")
    before = tail.rfind(b"OggS\0", 0, max(at, 0))
    # One page of another stream that does not begin that stream is a damaged page.
    is_stray = before >= 0 and tail[before + 14 : before + 18] in serials and tail[at + 5 : at + 6] != b"\2"
    return bool(serials) and 0 <= at <= len(tail) - 18 and tail[at + 14 : at + 18] not in serials and not is_stray
