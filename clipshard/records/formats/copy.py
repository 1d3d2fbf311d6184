"""`frame_format: copy`: the source's own packets as an MP4 file, which `media.copying` cuts and shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameWriter
from clipshard.records.formats.mp4 import Mp4, store_video
from clipshard.records.protos import Parsed, integers


@dataclass(frozen=True)
class Copy(Mp4):
    """A clip that can't be copied is encoded and read just as under `mp4`."""

    interpolation: str

    holds_source_packets = True

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int], as_planes: bool = False) -> Iterator[Any]:
        if keys.IS_COPY not in record.context:
            return super().decode(record, facts, steps)
        from clipshard.media.copying.show import show_frames

        shape = facts.frames, facts.height, facts.width
        return show_frames(self.video(record), shape, steps, self.interpolation, as_planes)


@dataclass
class CopyWriter(FrameWriter):
    """The FrameWriter of a clip whose file is made already."""

    video: bytes
    start_us: int
    times_us: Sequence[int]

    def store(self, example: Any) -> None:
        store_video(example, self.video, self.start_us, self.times_us)
        example.context.feature.add(key=keys.IS_COPY, value=integers([1]))
