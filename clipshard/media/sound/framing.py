"""Tells whole frames of MPEG audio, AAC and AC-3 from torn ones, tags and other bytes, by their headers."""

import re
from functools import cache

_SYNC = re.compile(rb"\xff[\xe2\xe3\xf0-\xfd]|\x0b\x77")
_LOW_RATE_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_KILOBITS = {
    2: (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0),
    3: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
}
"""By the layer, and by the number in a frame's header."""
_AC3_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 576, 640)
PADDING = 2
"""Frames at one bit rate differ by up to this many bytes."""


def has_header(packet: bytes) -> bool:
    return _SYNC.match(packet) is not None


def is_tag(packet: bytes) -> bool:
    """Taggers append to any kind of file, and MP3 files are joined with their tags."""
    return (
        packet.lstrip(b"\0").startswith((b"ID3", b"TAG")) or packet[-128:].startswith(b"TAG") or b"APETAGEX" in packet
    )


def stated_size(frame: bytes) -> int:
    """Return the size, less any padding, that an MP2, MP3, ADTS or AC-3 header gives, or 0 for other bytes."""
    if len(frame) < 3 or not has_header(frame):
        return 0
    if frame[0] != 0xFF:
        return _ac3_size(frame)
    if frame[1] & 0xF6 == 0xF0:
        return (int.from_bytes(frame[3:6]) >> 5) & 0x1FFF if len(frame) >= 6 else 0
    return _mpeg_size(frame[1], frame[2])


@cache
def _mpeg_size(second: int, third: int) -> int:
    """Take those two bytes of the header."""
    version, layer, rate_number = (second >> 3) & 3, 4 - ((second >> 1) & 3), (third >> 2) & 3
    if layer not in _MPEG1_KILOBITS or rate_number == 3:
        return 0
    rate = (44100, 48000, 32000)[rate_number] // {3: 1, 2: 2}.get(version, 4)
    kilobits = (_MPEG1_KILOBITS[layer] if version == 3 else _LOW_RATE_KILOBITS)[third >> 4]
    return (144_000 if version == 3 or layer == 2 else 72_000) * kilobits // rate


def _ac3_size(frame: bytes) -> int:
    if len(frame) < 6:
        return 0
    if frame[5] >> 3 > 10:  # It is E-AC-3.
        return 2 + 2 * (int.from_bytes(frame[2:4]) & 0x7FF)
    rate_number, size_number = frame[4] >> 6, (frame[4] & 0x3F) >> 1
    if rate_number == 3 or size_number >= len(_AC3_KILOBITS):
        return 0
    return 2 * (96_000 * _AC3_KILOBITS[size_number] // (48000, 44100, 32000)[rate_number])


def is_one_frame(packet: bytes) -> bool:
    """Tell whether a packet holds a frame, and after it nothing but zeros or E-AC-3's further channels."""
    if not (size := stated_size(packet)):
        return has_header(packet)
    has_more_channels = packet[0] != 0xFF and has_header(packet[size : size + 2])
    return size <= len(packet) and (has_more_channels or not packet[size + PADDING :].strip(b"\0"))


def frames_in(size: int, frame_size: float) -> int:
    """Return how many frames of a constant bit rate make `size` bytes, or 0 if no whole number does."""
    count = round(size / frame_size) if frame_size else 0
    return count if abs(size - count * frame_size) <= PADDING * min(count, 4) else 0
