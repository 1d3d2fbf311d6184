"""Follows what sets a video codec up, so that decoding can begin at any keyframe as if it had run from the start.

A file's header holds a set-up, its *extradata*. Three things can change it along the way, and each may be sent only
once, long before the keyframe that relies on it:

- parameter sets inside a packet (H.264, HEVC), or sequence headers (MPEG-1, -2 and -4);
- new extradata from the container, as in a saved live stream whose encoder was restarted;
- x264's version note in the first packet, by which FFmpeg knows to undo the bugs of old versions.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

import av

_START_CODE = re.compile(b"\0\0\1")
_X264_NOTE = re.compile(rb"x264 - core (\d+)")
_FIRST_CORRECT_X264 = 151
_LONGEST_UNIT = 4096
EARLIER = -1
"""Stands for the number of any packet before a scan's first."""


def _bytes_of(*kinds: int | range, shift: int = 0, bits: int = 8) -> frozenset[int]:
    """Return the first bytes of all units of these kinds."""
    wanted = {kind for some in kinds for kind in (some if isinstance(some, range) else [some])}
    return frozenset(byte for byte in range(256 if bits == 8 else 128) if byte >> shift & (1 << bits) - 1 in wanted)


@dataclass(frozen=True)
class _Syntax:
    """A codec's packets are a series of units, whose first byte tells their kind."""

    pictures: frozenset[int]
    """The set-up comes before the first of these."""
    setup: frozenset[int]
    sequence_headers: frozenset[int]
    """With one of these, a whole set-up begins."""
    closed_starts: frozenset[int] = frozenset(range(256))
    """Pictures after which none names an earlier one."""


_MPEG2 = _Syntax(_bytes_of(0, 0xB8), _bytes_of(0xB3, 0xB5), _bytes_of(0xB3))
_SYNTAXES = {
    "h264": _Syntax(*(_bytes_of(*kinds, bits=5) for kinds in ([range(1, 6)], [7, 8], [7], [5]))),
    "hevc": _Syntax(*(_bytes_of(k, shift=1, bits=6) for k in (range(32), range(32, 35), 33, range(19, 21)))),
    "mpeg4": _Syntax(_bytes_of(0xB3, 0xB6), _bytes_of(range(0x30), 0xB0, 0xB2, 0xB5), _bytes_of(range(0x20, 0x30))),
    "mpeg1video": _MPEG2,
    "mpeg2video": _MPEG2,
}


@dataclass(frozen=True)
class Change:
    """What one packet does to the set-up."""

    units: tuple[bytes, ...] = ()
    extradata: bytes | None = None
    x264_note: bytes | None = None
    is_whole: bool = False
    """It has a sequence header, and so relies on no earlier change."""
    follows_loss: bool = False
    """The new extradata is no set-up, but a frame whose header is damaged."""
    is_all: bool = False
    """The packet holds nothing else, as some live recorders have it."""


class CodecSetup:
    """The changes of one video stream's set-up, by the numbers of the packets that bring them."""

    def __init__(self, codec: av.VideoCodecContext | None, kind: str) -> None:
        self._is_flv = kind == "flv"  # Only there can new extradata come between keyframes.
        name = codec.name if codec else ""
        self._syntax, self._is_h264 = _SYNTAXES.get(name), name == "h264"
        self._extradata = header = (codec and codec.extradata) or b""
        # In an MP4's extradata one byte says how many bytes give each unit's length. Elsewhere start codes part them.
        at = {"h264": 4, "hevc": 21}.get(name, len(header))
        self._length_bytes = (header[at] & 3) + 1 if header[:1] == b"\1" and at < len(header) else 0
        self._changes: list[tuple[int, Change]] = []
        self.has_x264_bugs = self._is_h264 and "4:4:4" in ((codec and codec.profile) or "")
        """Whether the stream is of the profile that old versions of x264 wrote wrongly."""

    @property
    def travels_in_packets(self) -> bool:
        return self._syntax is not None

    @property
    def has_extradata(self) -> bool:
        return bool(self._extradata)

    @cached_property
    def is_needed(self) -> bool:
        """Whether the file's header alone would set the codec up wrongly for some packets. Ask once all are added."""
        return any(self._matters(change) for _, change in self._changes)

    def change_in(self, packet: "av.Packet[av.stream.Stream]") -> Change | None:
        """Return what a packet changes. For the usual one, which begins with a picture, this costs next to nothing."""
        change = None
        if self._syntax and (self._length_bytes or packet.is_keyframe or not self._changes):
            change = self.change_in_bytes(memoryview(packet))
        if (self._is_flv or packet.is_keyframe) and packet.has_sidedata("new_extradata"):
            extradata = bytes(packet.get_sidedata("new_extradata"))
            if self._length_bytes and (extradata[:1] != b"\1" or len(extradata) < 7):
                return replace(change or Change(), follows_loss=True)
            return replace(change or Change(), extradata=extradata)
        return change

    def change_in_bytes(self, data: memoryview) -> Change | None:
        """Return what a packet changes, given at least its bytes up to its first picture."""
        syntax = self._syntax
        if syntax is None or (0 < self._length_bytes < len(data) and data[self._length_bytes] in syntax.pictures):
            return None
        units, note = [], None
        for unit in self._units(data):
            if unit[0] in syntax.pictures:
                break
            if unit[0] in syntax.setup and len(unit) <= _LONGEST_UNIT:
                units.append(bytes(unit))
            elif self._is_h264 and _X264_NOTE.search(unit):
                note = bytes(unit)
        is_whole = any(unit[0] in syntax.sequence_headers for unit in units)
        is_all = sum(self._length_bytes + len(unit) for unit in units) == len(data) and is_whole
        return Change(tuple(units), None, note, is_whole, is_all=is_all) if units or note else None

    def is_closed_start(self, keyframe: "av.Packet[av.stream.Stream]") -> bool:
        """Tell whether the frames after this keyframe are sure to name none before it."""
        if (syntax := self._syntax) is None:
            return True
        kinds = (unit[0] for unit in self._units(memoryview(keyframe)) if unit[0] in syntax.pictures)
        return next(kinds, None) in syntax.closed_starts

    def add(self, number: int, change: Change) -> None:
        if not self._changes or self._changes[-1][1] != change:
            self._changes.append((number, change))

    def add_earlier(self, changes: list[Change]) -> None:
        self._changes[:0] = [(EARLIER, change) for change in _latest_of_each(changes)]

    def renumber(self) -> None:
        """Say that the scan starts afresh, so that all changes so far came before its first packet."""
        self._changes = [(EARLIER, change) for change in _latest_of_each([change for _, change in self._changes])]

    def has_whole_setup(self, number: int) -> bool:
        return any(at <= number and change.is_whole for at, change in self._changes)

    def at(self, number: int) -> tuple[bytes, list[bytes]]:
        """Return the extradata that holds for a packet, and the packets of set-up to decode after it."""
        changes = [change for at, change in self._changes if at <= number]
        notes = [change.x264_note for change in changes if change.x264_note][-1:]
        last = max((place for place, change in enumerate(changes) if change.extradata), default=0)
        extradata = (changes[last].extradata if changes else None) or self._extradata
        news = dropwhile(lambda change: _repeats(change, extradata), changes[last:])
        packets = [*(change.units for change in _latest_of_each(list(news))), notes]
        return extradata, [b"".join(map(self._framed, units)) for units in packets if units]

    def _matters(self, change: Change) -> bool:
        version = _X264_NOTE.search(change.x264_note or b"")
        is_old = version is not None and int(version[1]) < _FIRST_CORRECT_X264 and self.has_x264_bugs
        return is_old or change.extradata not in (None, self._extradata) or not _repeats(change, self._extradata)

    def _framed(self, unit: bytes) -> bytes:
        return (len(unit).to_bytes(4)[-self._length_bytes :] if self._length_bytes else b"\0\0\1") + unit

    def _units(self, data: memoryview) -> Iterator[memoryview]:
        if self._length_bytes:
            end = 0
            while (start := end + self._length_bytes) < len(data) and (size := int.from_bytes(data[end:start])):
                if (end := start + size) > len(data):
                    return  # The length is damaged, or these bytes are only the head of a packet.
                yield data[start:end]
            return
        found = _START_CODE.search(data)
        while found and (start := found.end()) < len(data):
            is_picture = self._syntax and data[start] in self._syntax.pictures  # No caller needs a picture's end.
            found = None if is_picture else _START_CODE.search(data, start + 1)
            yield data[start : found.start() if found else None]


def _repeats(change: Change, extradata: bytes) -> bool:
    return all(unit.rstrip(b"\0") in extradata for unit in change.units)


def _latest_of_each(changes: list[Change]) -> list[Change]:
    return list(dict.fromkeys(reversed(changes)))[::-1]
