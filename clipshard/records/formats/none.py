"""`frame_format: none` and `audio_format: none`, which leave frames and sound to the features alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat, FrameWriter, Image, Sound, SoundFormat
from clipshard.records.protos import Parsed


@dataclass(frozen=True)
class NoFrames(FrameFormat):
    bytes_a_pixel = 0

    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter:
        return FrameWriter()

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        raise ValueError("it has no frames")

    def timestamps(self, record: Parsed, facts: ClipFacts) -> Sequence[int]:
        return facts.times_us()

    def count(self, record: Parsed, facts: ClipFacts) -> int:
        return facts.frames


@dataclass(frozen=True)
class NoSound(SoundFormat):
    bytes_a_sample = 0

    def store(self, example: Any, sound: Sound, rate: int) -> None:
        pass

    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> None:
        return None
