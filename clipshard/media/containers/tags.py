"""Finds the ID3 and APE tags that taggers put around a file of any kind."""

import re

from clipshard.media.containers.file import VideoFile

TAG = re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x7f]{4}|APETAGEX")
"""How one begins. ID3's first version has too short a mark to search for."""
_OLD_ID3 = 128


def after_tag(file: VideoFile, at: int) -> int:
    """Return where the tag ends that begins at a position, or that position if none does."""
    head = file.read(at, 32)
    if head.startswith(b"TAG"):
        return at + _OLD_ID3
    if not TAG.match(head):
        return at
    if head.startswith(b"APE"):
        return at + 32 + int.from_bytes(head[12:16], "little")
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
    return at + 10 + size + (10 if head[5] & 0x10 else 0)


def after_tags(file: VideoFile, at: int) -> int:
    while (end := after_tag(file, at)) > at:
        at = end
    return at


def before_last_tag(file: VideoFile) -> int:
    """Return the file's size, less the tags that are known by their ends: ID3's first version, and APE's."""
    end = file.size - (_OLD_ID3 if file.read(file.size - _OLD_ID3, 3) == b"TAG" else 0)
    footer = file.read(end - 32, 32)
    return max(0, end - int.from_bytes(footer[12:16], "little")) if footer.startswith(b"APETAGEX") else end
