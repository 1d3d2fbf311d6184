"""The packed layout's frames and sound: one raw blob each, in the context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import BytesWriter, FrameFormat, FrameWriter, Image, Sound, SoundFormat
from clipshard.records.protos import Parsed, blobs


@dataclass(frozen=True)
class PackedFrames(FrameFormat):
    bytes_a_pixel = 3

    def encode(self, picture: Image) -> bytes:
        return picture.tobytes()

    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter:
        return _BlobWriter(times_us)

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        frames = _frames(record, facts)
        return (frames[step] for step in steps)

    def timestamps(self, record: Parsed, facts: ClipFacts) -> Sequence[int]:
        return facts.timestamps

    def count(self, record: Parsed, facts: ClipFacts) -> int:
        return len(_frames(record, facts))


def scaled(picture: Image, size: tuple[int, int]) -> Image:
    """Bring what a transform has made to `size`. The records have no sizes, so their readers assume that one."""
    import cv2

    return np.asarray(cv2.resize(picture, size[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)


def _frames(record: Parsed, facts: ClipFacts) -> Image:
    blob = record.context[keys.IMAGE].bytes_list.value[0]
    return np.frombuffer(blob, np.uint8).reshape(-1, facts.height, facts.width, 3)


class _BlobWriter(BytesWriter):
    def store(self, example: Any) -> None:
        example.context.feature.add(key=keys.IMAGE, value=blobs([b"".join(self.frames)]))


@dataclass(frozen=True)
class PackedSound(SoundFormat):
    bytes_a_sample = 8

    def store(self, example: Any, sound: Sound, rate: int) -> None:
        example.context.feature.add(key=keys.WAVEFORM, value=blobs([sound.astype("<f8").tobytes()]))

    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> Sound:
        return np.frombuffer(record.context[keys.WAVEFORM].bytes_list.value[0], "<f8")[start:][:count].astype(
            np.float32
        )
