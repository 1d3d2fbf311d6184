"""`frame_format: copy`: the source's own packets as an MP4 file, which `media.copying` cuts and shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import Image, Planes
from clipshard.records.formats.mp4 import Mp4, store_video
from clipshard.records.protos import Parsed, integers


@dataclass(frozen=True)
class Copy(Mp4):
    """A clip that can't be copied is encoded and read just as under `mp4`."""

    interpolation: str

    holds_source_packets = True

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        if keys.IS_COPY not in record.context:
            return super().decode(record, facts, steps)
        from clipshard.media.copying.show import show_frames

        return show_frames(self.video(record), (facts.frames, facts.height, facts.width), steps, self.interpolation)

    def pictures(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image | Planes]:
        """Like `decode`, for frames that are to be encoded again."""
        if keys.IS_COPY not in record.context:
            return super().decode(record, facts, steps)
        from clipshard.media.copying.show import show_planes

        return show_planes(self.video(record), (facts.frames, facts.height, facts.width), steps, self.interpolation)


@dataclass
class CopyWriter:
    """The FrameWriter of a clip whose file is made already."""

    video: bytes
    start_us: int
    times_us: Sequence[int]
    size: int = 0

    def append(self, encoded: Any) -> None:
        raise TypeError("A copied clip takes no frames.")

    def store(self, example: Any) -> None:
        store_video(example, self.video, self.start_us, self.times_us)
        example.context.feature.add(key=keys.IS_COPY, value=integers([1]))
