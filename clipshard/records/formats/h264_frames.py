"""Reads chosen frames from a file of `h264.Encoder`'s, and fetches only its header and the packets that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from clipshard.media.containers.mp4 import SAMPLE_ENTRY_FIELDS, Atom, boxes, inside
from clipshard.records.formats.base import Image
from clipshard.records.lazy import Bytes, ranges_of

_MOST_IDLE = 16


@dataclass(frozen=True)
class _File:
    data: Bytes

    def read(self, offset: int, length: int) -> bytes:
        return bytes(self.data[offset : offset + length])


@dataclass(frozen=True)
class _Packets:
    """What the header says of the packets, in decoding order. They lie end to end."""

    setup: bytes
    edges: NDArray[np.int64]
    keyframes: NDArray[np.int64]
    frames: NDArray[np.int64]
    """The number of each one's frame."""

    @classmethod
    def of(cls, video: Bytes) -> "_Packets":
        top = {box.name: box for box in boxes(_File(video), 0, len(video))}
        header = _File(video[top[b"moov"].start : top[b"moov"].end])
        parent = inside(header, Atom(b"", 0, len(header.data)), b"trak", b"mdia", b"minf", b"stbl")
        tables = {box.name: box for box in boxes(header, parent.start, parent.end)} if parent else {}

        def numbers(name: bytes) -> NDArray[np.int64]:
            return np.frombuffer(header.data[tables[name].start + 4 : tables[name].end], ">i4").astype(np.int64)

        def for_each_packet(name: bytes) -> NDArray[np.int64]:
            return np.repeat(numbers(name)[2::2], numbers(name)[1::2])

        lengths, sizes = for_each_packet(b"stts"), numbers(b"stsz")
        times = np.cumsum(lengths) - lengths + (for_each_packet(b"ctts") if b"ctts" in tables else 0)
        edges = np.cumsum(np.append(top[b"mdat"].start, np.full(sizes[1], sizes[0]) if sizes[0] else sizes[2:]))
        entry = next(boxes(header, tables[b"stsd"].start + 8, tables[b"stsd"].end), tables[b"stsd"])
        setup = inside(header, Atom(b"", entry.start + SAMPLE_ENTRY_FIELDS, entry.end), b"avcC")
        if setup is None or (edges[-1], len(edges)) != (top[b"mdat"].end, len(times) + 1):
            raise ValueError("its video's header does not fit its packets")
        keyframes = numbers(b"stss")[1:] - 1 if b"stss" in tables else np.arange(len(times))
        return cls(header.read(setup.start, setup.end - setup.start), edges, keyframes, times.argsort().argsort())

    def runs(self, steps: Sequence[int]) -> list[range]:
        """Return the packets from each keyframe that these frames need to the last of them that follows it."""
        wanted = np.sort(self.frames.argsort()[list(steps)])
        firsts = self.keyframes[self.keyframes.searchsorted(wanted, "right") - 1]
        lasts = dict(zip(firsts.tolist(), wanted.tolist(), strict=True))
        return [range(first, last + 1) for first, last in lasts.items()]


class _Decoder:
    """It is costly to set up, so one that has finished a clip waits for another with the same set-up."""

    def __init__(self, setup: bytes) -> None:
        self.setup, self._scaler = setup, VideoReformatter()
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.extradata, self._codec.thread_count = setup, 1

    def frames(self, packets: Sequence[tuple[int, memoryview]], wanted: set[int]) -> Iterator[av.VideoFrame]:
        """Take a run of packets, each with its frame's number."""
        codec = self._codec
        for number, data in packets:
            packet = av.Packet(len(data))
            packet.update(data)  # type: ignore[arg-type]
            packet.pts, codec.skip_frame = number, "DEFAULT" if number in wanted else "NONREF"
            yield from (frame for frame in codec.decode(packet) if frame.pts in wanted)
        yield from (frame for frame in codec.decode(None) if frame.pts in wanted)
        codec.flush_buffers()

    def rgb(self, frame: av.VideoFrame, shape: tuple[int, int]) -> Image:
        """FFmpeg's fast conversion repeats chroma. To interpolate it would gain 0.6 dB, at four times the cost."""
        height, width = shape
        if (frame.height, frame.width) != (height + height % 2, width + width % 2):
            raise ValueError(f"its video has frames of {frame.width}x{frame.height}, and not {width}x{height}")
        image = self._scaler.reformat(frame, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(image[:height, :width], np.uint8)


_idle: list[_Decoder] = []


def _decoder_for(setup: bytes) -> _Decoder:
    for decoder in _idle[::-1]:
        if decoder.setup == setup:
            try:
                _idle.remove(decoder)
            except ValueError:
                continue  # Another thread has taken it.
            return decoder
    return _Decoder(setup)


def read_frames(video: Bytes, shape: tuple[int, int], steps: Sequence[int]) -> Iterator[Image]:
    """Yield the frames with these numbers, which rise. Raise LookupError or ValueError for a bad file."""
    packets, wanted, due = _Packets.of(video), set(steps), iter(steps)
    runs, edges, numbers = packets.runs(steps), packets.edges.tolist(), packets.frames.tolist()
    decoder = _decoder_for(packets.setup)
    try:
        for run, data in zip(runs, ranges_of(video, [(edges[r.start], edges[r.stop]) for r in runs]), strict=True):
            first = edges[run.start]
            pieces = [(numbers[at], data[edges[at] - first : edges[at + 1] - first]) for at in run]
            for frame in decoder.frames(pieces, wanted):
                if frame.pts != (step := next(due, None)) or frame.is_corrupt:
                    raise ValueError(f"frame {step} of its video can't be decoded")
                yield decoder.rgb(frame, shape)
    except av.error.MemoryError:
        raise
    except av.FFmpegError as error:
        raise ValueError(f"its video can't be decoded ({error.strerror})") from None
    if (step := next(due, None)) is not None:
        raise ValueError(f"frame {step} of its video can't be decoded")
    _idle.append(decoder)
    del _idle[:-_MOST_IDLE]
