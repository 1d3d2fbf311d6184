"""The packed layout's frames and sound: one raw blob each, in the context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import BytesWriter, FrameFormat, FrameWriter, Image, Sound, SoundFormat
from clipshard.records.formats.floats import samples_of
from clipshard.records.lazy import feature_bytes, ranges_of
from clipshard.records.protos import Parsed, blobs


@dataclass(frozen=True)
class PackedFrames(FrameFormat):
    bytes_a_pixel = 3

    def encode(self, picture: Image) -> bytes:
        return picture.tobytes()

    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter:
        return _BlobWriter(times_us)

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        blob, size = feature_bytes(record.context[keys.IMAGE]), _frame_bytes(facts)
        frames = ranges_of(blob, [(step * size, (step + 1) * size) for step in steps])
        return (np.frombuffer(frame, np.uint8).reshape(facts.height, facts.width, 3) for frame in frames)

    def timestamps(self, record: Parsed, facts: ClipFacts) -> Sequence[int]:
        return facts.timestamps

    def count(self, record: Parsed, facts: ClipFacts) -> int:
        count, rest = divmod(len(feature_bytes(record.context[keys.IMAGE])), _frame_bytes(facts) or 1)
        if rest:
            raise ValueError(f"its frames are not {facts.width}x{facts.height}")
        return count


def scaled(picture: Image, size: tuple[int, int]) -> Image:
    """Bring what a transform has made to `size`. The records have no sizes, so their readers assume that one."""
    import cv2

    return np.asarray(cv2.resize(picture, size[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)


def _frame_bytes(facts: ClipFacts) -> int:
    return facts.height * facts.width * 3


class _BlobWriter(BytesWriter):
    def store(self, example: Any) -> None:
        example.context.feature.add(key=keys.IMAGE, value=blobs([b"".join(self.frames)]))


@dataclass(frozen=True)
class PackedSound(SoundFormat):
    bytes_a_sample = 8

    def store(self, example: Any, sound: Sound, rate: int) -> None:
        example.context.feature.add(key=keys.WAVEFORM, value=blobs([sound.astype("<f8").tobytes()]))

    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> Sound:
        return samples_of(feature_bytes(record.context[keys.WAVEFORM]), np.dtype("<f8"), start, count).astype(
            np.float32
        )
