"""Hands a stored MP4 file on to other tools, which know less about such files than our own reader does."""

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, chain, pairwise

import av

from clipshard.media.copying.mux import mux
from clipshard.media.picture import hdr
from clipshard.media.picture.geometry import Geometry
from clipshard.media.sound.aac import AacTrack
from clipshard.media.units import MICROSECONDS
from clipshard.settings import Settings

SLACK_US = 1500
"""Matroska keeps times to the millisecond, so those of a steady video may be this far off."""

_READ_EVERYWHERE = {"h264", "hevc", "vp9", "mpeg4", "mpeg2video"}
"""decord has no decoder for AV1."""
_LONGEST_FRAME = 2**30
"""In ticks. MP4 counts a frame's length in 31 bits."""
_MOST_DRIFT = 0.4
"""In frames. At a half, a time is rounded to another frame's number."""


def is_plain(video: bytes, shape: tuple[int, int, int]) -> bool:
    """Tell whether any decoder finds just the clip in a copied file. Raise ValueError for a bad one.

    `shape` is the clip's number of frames, and their height and width. decord and OpenCV count the frames that an edit
    list hides. They turn a picture, but don't mirror, stretch, crop, deinterlace or tone-map it.
    """
    try:
        with av.open(io.BytesIO(video), "r", "mp4") as container:
            stream = container.streams.video[0]
            if stream.frames != shape[0] or stream.codec_context.codec.canonical_name not in _READ_EVERYWHERE:
                return False
            stream.codec_context.thread_count = 1
            first = next(packets := container.demux(stream))
            if first.pts != 0:
                return False  # Frames are shown before its first keyframe, so decord would start at the wrong one.
            frames = (frame for packet in chain([first], packets) for frame in packet.decode())
            if (frame := next(frames, None)) is None:
                raise ValueError("its video has no frames")
    except av.FFmpegError as error:
        raise ValueError(f"its video can't be decoded ({error.strerror})") from None
    coded = Geometry.of(frame, Fraction(1), Settings(short_side="native", max_frame_pixels=frame.width * frame.height))
    is_mirrored = coded.flip_rows ^ coded.flip_columns ^ coded.transpose
    needs_care = is_mirrored or frame.interlaced_frame or frame.color_trc in (hdr.PQ, hdr.HLG)
    return coded.shape == shape[1:] and not needs_care


def retimed(video: bytes, edges_us: Sequence[int], sound: AacTrack | None = None) -> bytes:
    """Return a file that hides nothing with these times: those at which each frame begins, and the last one ends.

    Keyframes from which other tools would find wrong frames lose their mark. A file that needs no change gets none.
    """
    with av.open(io.BytesIO(video), "r", "mp4") as container:
        stream = container.streams.video[0]
        packets = [packet for packet in container.demux(stream) if packet.size]
        if len(packets) != len(edges_us) - 1:
            raise ValueError(f"its video has {len(packets)} frames, and should have {len(edges_us) - 1}")
        tick_us = float((stream.time_base or 1) * MICROSECONDS)
        ticks = [round((edge - edges_us[0]) / tick_us) for edge in edges_us]
        lengths = (min(max(end - start, 1), _LONGEST_FRAME) for start, end in pairwise(ticks))
        edges, stored = list(accumulate(lengths, initial=0)), sorted(packet.pts or 0 for packet in packets)
        number_at = {time: number for number, time in enumerate(stored)}
        numbers = [number_at[packet.pts or 0] for packet in packets]
        misleading = [packets[place] for place in _bad_starts(numbers, edges) if packets[place].is_keyframe]
        pairs = zip([*stored, stream.duration or 0], edges, strict=True)
        if not (misleading or sound) and all(abs(old - new) * tick_us <= SLACK_US for old, new in pairs):
            return video
        for packet in misleading:
            packet.is_keyframe = False
        aspect = stream.sample_aspect_ratio or Fraction(1)
        return mux(stream, aspect, packets, [edges[number] for number in numbers], edges[-1], sound)


def _bad_starts(numbers: Sequence[int], edges: Sequence[int]) -> Iterator[int]:
    """Yield the places of the packets after a seek to which a tool would miscount. `numbers` are their frames'.

    decord takes a keyframe's place for its number, which is wrong in an open group. OpenCV works the number out from
    the time and the mean rate.
    """
    for place, number in enumerate(numbers):
        if number != place or abs(edges[number] * len(numbers) / edges[-1] - number) > _MOST_DRIFT:
            yield place
