"""`frame_format: mp4`: a clip's samples as one H.264 video.

PyAV and OpenCV are imported on use, since planning and the readers of other formats do without them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat, FrameWriter, Image, Planes, store_timestamps
from clipshard.records.lazy import feature_bytes
from clipshard.records.protos import Parsed, integers


@dataclass(frozen=True)
class Mp4(FrameFormat):
    video_quality: int

    label = "MP4"
    takes_planes = True
    bytes_a_pixel = 0.001

    def encode(self, picture: Image | Planes) -> Image:
        from clipshard.records.formats.h264 import to_yuv

        return to_yuv(picture)

    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter:
        from clipshard.records.formats.h264 import Encoder

        return _Writer(Encoder(shape, times_us, rate, self.video_quality), times_us)

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        from clipshard.records.formats.h264_frames import read_frames

        return read_frames(feature_bytes(record.context[keys.ENCODED_MEDIA]), (facts.height, facts.width), steps)

    def video(self, record: Parsed) -> bytes:
        """Return the stored MP4 file."""
        return bytes(feature_bytes(record.context[keys.ENCODED_MEDIA])[:])


def store_video(example: Any, video: bytes, start_us: int, times_us: Sequence[int]) -> None:
    """Add an MP4 file to a SequenceExample. `start_us` is the time in the source at which it begins."""
    example.context.feature.add(key=keys.ENCODED_MEDIA).value.bytes_list.value.append(video)
    example.context.feature.add(key=keys.ENCODED_MEDIA_START, value=integers([start_us]))
    store_timestamps(example, times_us)


@dataclass
class _Writer(FrameWriter):
    encoder: Any
    times_us: Sequence[int]

    def append(self, encoded: Image) -> None:
        self.encoder.append(encoded)
        self.size = self.encoder.size

    def store(self, example: Any) -> None:
        store_video(example, self.encoder.finish(), self.times_us[0], self.times_us)
