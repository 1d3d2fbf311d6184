"""Encodes frames as H.264 in an MP4 file, which `h264_frames.py` reads.

The video has JPEG's colours (the BT.601 matrix at full range, with chroma at half size), and its tags say so.
H.264 can't hold an odd size at that chroma, so the last row or column is repeated, and cut off again on reading.
"""

import io
import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import cast

import av
import cv2
import numpy as np

from clipshard.errors import Reason, VideoError
from clipshard.records.formats.base import Image, Planes

cv2.setNumThreads(1)  # Builds and loaders have a process on every core already.

_TICKS = 120_000
"""A second's ticks. Every usual frame rate, NTSC's too, has a whole number of them to a frame."""
_LONGEST_FRAME = 3600 * _TICKS
"""MP4 counts a frame's length, and its delay behind the frames that it is predicted from, in 31 bits."""
_LARGEST_SIDE = 16384

_X264 = {
    # A reader starts at a keyframe, and on the way to its window skips the B-frames, on which no frame depends.
    "keyint": 16,
    "scenecut": 0,
    "bframes": 3,
    "b-adapt": 0,
    "b-pyramid": "none",
    # These would save about 7% of the bytes, and nearly double the time to read.
    "cabac": 0,
    "weightp": 0,
    "weightb": 0,
    # Each gains more in PSNR than a finer quantiser would for the same bytes.
    "dct-decimate": 0,
    "chroma-qp-offset": -2,
    # With one thread, this gives the same bytes on every processor.
    "cpu-independent": 1,
    "chromaloc": 1,
}
_COARSEST_UNFILTERED = 20
"""Up to this quantiser, the deblocking filter gains about 0.1 dB, and only slows reading down."""
_COLOUR_TAGS = {"colorspace": 6, "color_range": 2, "color_primaries": 1, "color_trc": 1}
"""FFmpeg's numbers for the BT.601 matrix, full range, and the primaries and curve of BT.709."""


def quantiser(quality: int) -> int:
    """Return the H.264 quantiser that gives about the PSNR of a JPEG of this quality, on natural footage.

    A fixed quantiser, unlike x264's rate factor, looks the same at any frame rate and needs no frames of lookahead.
    """
    jpeg_scale = 5000 / quality if quality < 50 else max(2, 200 - 2 * quality)
    return min(51, round(18 + 4.5 * math.log2(jpeg_scale / 20)))


def to_yuv(picture: Image | Planes) -> Image:
    """Return RGB, or planes in JPEG's colours, as the one array of three planes that `Encoder` takes."""
    if isinstance(picture, tuple):
        luma, blue, red = _even(picture[0]), picture[1], picture[2]
    else:
        luma, *chroma = cast(list[Image], cv2.split(cv2.cvtColor(_even(picture), cv2.COLOR_RGB2YCrCb)))
        red, blue = (cast(Image, cv2.resize(p, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)) for p in chroma)
    return np.concatenate([luma, blue, red], axis=None).reshape(-1, luma.shape[1])


def _even(image: Image) -> Image:
    rows, columns = image.shape[0] % 2, image.shape[1] % 2
    return cast(Image, cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE))


def _frame_ticks(times_us: Sequence[int], rate: float) -> list[int]:
    """Return when each frame begins, and when the last ends. The rate is constant unless that would be a frame off."""
    even = np.arange(len(times_us) + 1) * _TICKS / rate
    own = (np.array(times_us) - times_us[0]) * _TICKS / 1e6
    is_steady = (np.abs(own - even[:-1]) < even[1]).all()
    ticks = even if is_steady else np.append(own, own[-1] + even[1])
    return list(accumulate(np.diff(ticks.round()).clip(1, _LONGEST_FRAME).astype(int).tolist(), initial=0))


class Encoder:
    """Makes an MP4 file of frames that come one by one. It holds the file, and only a few frames."""

    def __init__(self, shape: tuple[int, int], times_us: Sequence[int], rate: float, quality: int) -> None:
        if max(shape) > _LARGEST_SIDE:
            detail = f"frames of {shape[1]}x{shape[0]} are too large for H.264. Set short_side or size."
            raise VideoError(Reason.TOO_LARGE, detail)
        self._file, self._count = io.BytesIO(), 0
        self._ticks = _frame_ticks(times_us, rate)
        self._lengths = dict(zip(self._ticks, np.diff(self._ticks).tolist(), strict=False))
        muxer = {"fflags": "+bitexact", "movie_timescale": str(_TICKS)}
        self._container = av.open(self._file, "w", "mp4", container_options=muxer)
        unfiltered = {"no-deblock": 1} if quantiser(quality) <= _COARSEST_UNFILTERED else {}
        # The stream would claim a frame for each tick. Under FFmpeg 5, torchcodec then finds the rate a frame too high.
        steady = {"force-cfr": 1} if len(set(self._lengths.values())) == 1 else {}
        tuning = ":".join(f"{name}={value}" for name, value in (_X264 | unfiltered | steady).items())
        options = {"preset": "superfast", "tune": "psnr", "qp": str(quantiser(quality)), "x264-params": tuning}
        usual_rate = Fraction(_TICKS * len(times_us), self._ticks[-1]).limit_denominator(3600)
        self._stream = self._container.add_stream("libx264", usual_rate, options)
        codec = self._stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in shape)
        codec.pix_fmt, codec.thread_count = "yuv420p", 1
        codec.time_base = self._stream.time_base = Fraction(1, _TICKS)
        for name, value in _COLOUR_TAGS.items():
            setattr(codec, name, value)

    @property
    def size(self) -> int:
        return self._file.tell()

    def append(self, yuv: Image) -> None:
        frame = av.VideoFrame.from_numpy_buffer(yuv, "yuv420p")
        frame.pts, frame.time_base = self._ticks[self._count], Fraction(1, _TICKS)
        self._count += 1
        self._write(frame)

    def finish(self) -> bytes:
        """Return the file, and let go of all else."""
        self._write(None)
        self._container.close()
        del self._container, self._stream
        with self._file:
            return self._file.getvalue()

    def _write(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._lengths[packet.pts or 0]
            self._container.mux(packet)
