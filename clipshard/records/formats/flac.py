"""`audio_format: flac`: a whole FLAC file of 16 bits, as the one step of `WAVEFORM/feature/bytes`.

PyAV is imported on use, since the readers of other formats do without it.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import Sound, SoundFormat, by_sample
from clipshard.records.lazy import Bytes, feature_bytes
from clipshard.records.protos import Parsed

_FULL_SCALE = 32768
_BLOCK = 4096
"""Samples in a FLAC frame. A silent frame takes about a dozen bytes."""
_FIRST_MARGIN = 8192
_HEADER_BYTES = 42
"""The mark `fLaC` and the STREAMINFO block."""
_HEADER_START = b"fLaC\x80\x00\x00\x22"
"""STREAMINFO is 34 bytes long, and no other block follows it."""


@dataclass(frozen=True)
class Flac(SoundFormat):
    bytes_a_sample = 0.25

    def store(self, example: Any, sound: Sound, rate: int) -> None:
        step = example.feature_lists.feature_list.add(key=keys.WAVEFORM_FILE).value.feature.add()
        step.bytes_list.value.append(encode_flac(sound, rate))

    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> Sound:
        file, total = feature_bytes(record.lists[keys.WAVEFORM_FILE][0]), facts.num_samples
        stop = min(start + (count or 0), total)
        if 0 <= start < stop:
            first, following = start // _BLOCK, -(-stop // _BLOCK)
            # Sound may by chance hold the bytes of a frame's header. The frames' checksums then fail.
            with suppress(ValueError):
                is_to_the_end = following >= total // _BLOCK
                part = _with_frames(file, first, None if is_to_the_end else following, total / _BLOCK)
                length = (total if is_to_the_end else following * _BLOCK) - first * _BLOCK
                return _decode(part, length, facts.audio_channels)[start - first * _BLOCK :][:count]
        return _decode(bytes(file[:]), total, facts.audio_channels)[start:][:count]

    def file(self, record: Parsed) -> bytes:
        """Return the stored FLAC file as it is."""
        return bytes(feature_bytes(record.lists[keys.WAVEFORM_FILE][0])[:])


def encode_flac(sound: Sound, rate: int) -> bytes:
    """Return samples from -1 to 1 as a FLAC file. It has no tags, so equal samples give equal bytes."""
    import av

    codec = av.CodecContext.create("flac", "w")
    assert isinstance(codec, av.AudioCodecContext)
    layout = "stereo" if sound.ndim == 2 else "mono"
    codec.sample_rate, codec.format, codec.layout, codec.thread_count = rate, "s16", layout, 1
    codec.options = {"frame_size": str(_BLOCK), "compression_level": "3", "ch_mode": "mid_side"}
    codec.open()
    header, packets = bytes(codec.extradata or b""), []
    for at in range(0, len(sound), 64 * _BLOCK):
        levels = np.rint(sound[at : at + 64 * _BLOCK] * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        frame = av.AudioFrame.from_ndarray(levels.astype(np.int16).reshape(1, -1), "s16", layout)
        frame.sample_rate = rate
        packets += codec.encode(frame)
    packets += codec.encode(None)
    if packets and packets[-1].has_sidedata("new_extradata"):
        # Only at the end does the encoder know the length and the checksum.
        header = bytes(packets[-1].get_sidedata("new_extradata"))
    return b"".join([_HEADER_START, header, *(bytes(packet) for packet in packets if packet.size)])


def _with_frames(file: Bytes, first: int, stop: int | None, frames: float) -> bytes:
    """Return the header and some frames of a file. Their place is guessed from those of the frames seen so far.

    Every whole frame begins with the same four bytes, and then its number, which is coded as UTF-8 codes one. In stereo
    that holds because `encode_flac` codes all frames as mid and side.
    """
    header, margin = bytes(file[: _HEADER_BYTES + 4]), _FIRST_MARGIN
    marks = [header[-4:] + chr(number).encode(errors="surrogatepass") for number in (first, stop or 0)]
    seen = {0.0: _HEADER_BYTES, frames: len(file)}
    while True:
        numbers = sorted(seen)
        guess = np.interp([first, stop or frames], numbers, [seen[each] for each in numbers]).astype(int).tolist()
        low = max(guess[0] - margin, _HEADER_BYTES)
        data = bytes(file[low : guess[1] + margin if stop else None])
        if (begin := data.find(marks[0])) >= 0 and (end := data.find(marks[1], begin) if stop else len(data)) >= 0:
            return header[:_HEADER_BYTES] + data[begin:end]
        if margin > len(file):
            raise ValueError("a frame is missing")
        for at in {data.find(header[-4:]), data.rfind(header[-4:])} - {-1}:
            with suppress(UnicodeDecodeError, IndexError):
                length = max(8 - (data[at + 4] ^ 0xFF).bit_length(), 1)
                seen[ord(data[at + 4 : at + 4 + length].decode(errors="surrogatepass"))] = low + at
        margin *= 2


def _decode(file: bytes, count: int, channels: int) -> Sound:
    import av

    if not file.startswith(_HEADER_START) or len(file) < _HEADER_BYTES:
        raise ValueError("its sound is not a FLAC file")
    codec = av.CodecContext.create("flac", "r")
    assert isinstance(codec, av.AudioCodecContext)
    codec.extradata, codec.thread_count = file[len(_HEADER_START) : _HEADER_BYTES], 1
    codec.options = {"err_detect": "crccheck+explode"}
    try:
        # The decoder finds where each frame ends, so the frames need no demuxer to part them.
        frames = codec.decode(av.Packet(file[_HEADER_BYTES:])) if count else []
    except av.FFmpegError as error:
        raise ValueError(f"its FLAC sound can't be decoded ({error.strerror})") from None
    levels = [np.frombuffer(memoryview(frame.planes[0]), np.int16, frame.samples * channels) for frame in frames]
    sound = by_sample(np.concatenate([np.empty(0, np.int16), *levels], dtype=np.float32), channels)
    if len(sound) != count:
        raise ValueError(f"its FLAC sound has {len(sound)} samples, and should have {count}")
    sound *= np.float32(1 / _FULL_SCALE)
    return sound
