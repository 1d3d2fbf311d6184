"""Reads the header of a WAV, RF64, Wave64, AIFF, CAF or AU file, and writes it again with another size."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from clipshard.media.containers.file import Piece, VideoFile
from clipshard.media.containers.mp4 import Atom

_ROUND_SIZES = [0x7F000000, *(2**n for n in range(27, 37)), *(n * 10**e for n in range(1, 10) for e in (8, 9))]
_NEARLY = 256
"""Bytes by which a header's own length, or rounding to whole samples, takes a size away from a round one."""
_CHUNK_NAME = re.compile(rb"\w[ -~]{3}|\(c\) ")
_SAMPLES = (b"data", b"SSND")
_BLOCKED_CODECS = (1, 2, 3, 6, 7, 0x11, 0x31)
"""WAV's numbers for PCM, ADPCM and GSM."""
_AU_SAMPLE_BYTES = {3: 2, 4: 3, 5: 4, 6: 4, 7: 8}
"""By the number of the encoding."""


def is_placeholder(size: int) -> bool:
    """Tell whether a size is one that programs write when they can't know it: large and round, or nearly a limit."""
    is_limit = size >= 2**62 or any(0 <= limit - size <= 2**16 + _NEARLY for limit in (2**31, 2**32))
    return is_limit or any(abs(size - round_size) <= _NEARLY for round_size in _ROUND_SIZES)


@dataclass(frozen=True)
class Kind:
    start: re.Pattern[bytes]
    """The bytes before the first chunk."""
    order: Literal["little", "big"]
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counted_head: int = 0
    """The bytes before a chunk's body that its size includes."""
    most_bytes: float = math.inf
    """The others have a size that means "to the file's end"."""

    def chunk(self, file: VideoFile, at: int) -> Atom | None:
        head = file.read(at, length := self.name_bytes + self.size_bytes)
        if len(head) < length or not _CHUNK_NAME.match(head):
            return None
        size = max(0, int.from_bytes(head[self.name_bytes :], self.order) - self.counted_head)
        return Atom(head[:4], at + length, at + length + size)

    def note(self, file: VideoFile, at: int) -> Atom | None:
        """Return a chunk that holds no samples."""
        return chunk if (chunk := self.chunk(file, at)) and chunk.name not in _SAMPLES else None


_WAV = Kind(re.compile(rb"RIFF....WAVE|RF64....WAVE|BW64....WAVE", re.DOTALL), "little")
_RIFX = Kind(re.compile(rb"RIFX....WAVE", re.DOTALL), "big")
_W64 = Kind(re.compile(rb"riff\x2e\x91\xcf\x11.{16}wave.{12}", re.DOTALL), "little", 16, 8, 8, counted_head=24)
_AIFF = Kind(re.compile(rb"FORM....AIF[FC]", re.DOTALL), "big", most_bytes=2**32 - 2**20)
_CAF = Kind(re.compile(rb"caff\0\x01\0\0", re.DOTALL), "big", size_bytes=8, alignment=1)
_AU = Kind(re.compile(rb"\.snd\0\0.{6}\0\0\0.{9}", re.DOTALL), "big", alignment=1)


@dataclass(frozen=True)
class _Size:
    """A field whose value is the samples' size, in units of `unit` bytes, plus `more`."""

    at: int
    length: int
    more: int = 0
    unit: int = 1


@dataclass(frozen=True)
class Header:
    """All places are positions in the file."""

    kind: Kind
    start: int
    samples: int
    stated_end: int
    """Where the header says that the samples end."""
    stated_file_end: int
    description: bytes
    """It gives the codec, the rate and the channels."""
    block: int
    """The bytes that hold a sample of every channel, or a packet. It is 0 if that varies."""
    sizes: list[_Size]

    def has_note_at(self, file: VideoFile, end: int) -> bool:
        """Tell whether a whole note follows samples that end here. Not every writer pads them as it should."""
        chunks = (self.kind.note(file, at) for at in (end, end + (self.start - end) % self.kind.alignment))
        return any(chunk and chunk.end <= file.size + 1 for chunk in chunks)

    def pieces(self, size: int) -> list[Piece]:
        """Return this header as it would be for `size` bytes of samples."""
        pieces: list[Piece] = []
        at = self.start
        for field in sorted(self.sizes, key=lambda field: field.at):
            value = min(size // field.unit + field.more, 256**field.length - 1)
            pieces += [range(at, field.at), value.to_bytes(field.length, self.kind.order)]
            at = field.at + field.length
        return [*pieces, range(at, self.samples)]


def read_header(file: VideoFile, start: int) -> Header | None:
    """Return the header that begins at a position, if one does and it describes samples that follow it."""
    head = file.read(start, 40)
    for kind in (_WAV, _RIFX, _W64, _AIFF, _CAF, _AU):
        if found := kind.start.match(head):
            return _au_header(head, start) if kind is _AU else _chunked_header(file, kind, start, start + found.end())
    return None


def _au_header(head: bytes, start: int) -> Header:
    offset, size, encoding, _, channels = (int.from_bytes(head[at : at + 4]) for at in range(4, 24, 4))
    samples, block = start + max(offset, 24), channels * _AU_SAMPLE_BYTES.get(encoding, 1)
    return Header(_AU, start, samples, samples + size, samples + size, head[12:24], block, [_Size(start + 8, 4)])


def _chunked_header(file: VideoFile, kind: Kind, start: int, at: int) -> Header | None:
    def number(at: int, length: int) -> int:
        return int.from_bytes(file.read(at, length), kind.order)

    chunks: dict[bytes, Atom] = {}
    while (data := kind.chunk(file, at)) and data.name not in _SAMPLES:
        if data.name in (b"fmt ", b"COMM", b"desc", b"ds64"):
            chunks.setdefault(data.name, data)
        at = data.end + (start - data.end) % kind.alignment
    about = chunks.get(b"COMM" if kind is _AIFF else b"desc" if kind is _CAF else b"fmt ")
    if data is None or about is None:
        return None
    samples, end, sizes = data.start, data.end, []
    description, block = file.read(about.start, min(about.end - about.start, 256)), number(about.start + 12, 2)
    if kind is _AIFF:
        samples += 8 + number(data.start, 4)
        description = description[:2] + description[6:22]  # The count of samples lies between those.
        block = number(about.start, 2) * -(-number(about.start + 6, 2) // 8)
        sizes.append(_Size(about.start + 2, 4, unit=block or 1))
    elif kind is _CAF:
        samples, block = samples + 4, number(about.start + 16, 4)
    elif (
        number(about.start, 2) not in _BLOCKED_CODECS
        and number(about.start + 8, 4) != number(about.start + 4, 4) * block
    ):
        block = 0  # For MP3 or AC-3 in a WAV file, that field is no packet's size.
    sizes.append(_Size(data.start - kind.size_bytes, kind.size_bytes, samples - data.start + kind.counted_head))
    file_end = 0
    if kind is not _CAF:  # The others are one chunk that holds all.
        counted_from = start + kind.name_bytes + kind.size_bytes - kind.counted_head
        file_end = counted_from + number(start + kind.name_bytes, kind.size_bytes)
        sizes.append(_Size(start + kind.name_bytes, kind.size_bytes, samples - counted_from))
    if (long := chunks.get(b"ds64")) and long.end - long.start >= 16:  # RF64 has its sizes here, for files over 4 GB.
        file_end, end = start + 8 + number(long.start, 8), samples + number(long.start + 8, 8)
        sizes.append(_Size(long.start + 8, 8))
    return Header(kind, start, samples, end, file_end, description, block, sizes)
