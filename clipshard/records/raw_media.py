"""Holds the frames and sound that a record leaves out, uncompressed on a local disk, until features have seen them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameWriter, Image, Sound, by_sample
from clipshard.storage.local import writing

_SUFFIXES = (".rgb", ".f32")


@dataclass(frozen=True)
class RawFiles(FrameWriter):
    path: str

    def _append(self, suffix: str, array: Image | Sound) -> None:
        with writing(self.path):
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            with open(self.path + suffix, "ab") as file:
                file.write(np.ascontiguousarray(array).data)

    def append(self, encoded: Image) -> None:
        self._append(".rgb", encoded)

    def append_sound(self, sound: Sound) -> None:
        self._append(".f32", sound)

    def delete(self) -> None:
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                os.remove(self.path + suffix)


@dataclass(frozen=True)
class RawMedia(ClipMedia):
    files: RawFiles
    facts: ClipFacts

    def timestamps(self) -> Sequence[int]:
        return self.facts.times_us()

    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        size = self.facts.height * self.facts.width * 3
        with open(self.files.path + ".rgb", "rb") as file:
            for step in range(self.facts.frames) if steps is None else steps:
                file.seek(step * size)
                yield np.fromfile(file, np.uint8, size).reshape(self.facts.height, self.facts.width, 3)

    def sound(self, start: int = 0, count: int | None = None) -> Sound:
        return by_sample(np.fromfile(self.files.path + ".f32", np.float32), self.facts.audio_channels)[start:][:count]
