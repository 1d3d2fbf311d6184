"""Holds the frames and sound that a record leaves out, uncompressed on a local disk, until features have seen them."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import Image, Sound
from clipshard.storage.local import writing

_SUFFIXES = (".rgb", ".f32")


@dataclass(frozen=True)
class RawMedia:
    path: str

    def _append(self, suffix: str, array: Image | Sound) -> None:
        with writing(self.path):
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            with open(self.path + suffix, "ab") as file:
                file.write(np.ascontiguousarray(array).data)

    def append_frame(self, image: Image) -> None:
        self._append(".rgb", image)

    def append_sound(self, sound: Sound) -> None:
        self._append(".f32", sound)

    def frames(self, facts: ClipFacts, steps: Sequence[int] | None = None) -> Iterator[Image]:
        size = facts.height * facts.width * 3
        with open(self.path + ".rgb", "rb") as file:
            for step in range(facts.frames) if steps is None else steps:
                file.seek(step * size)
                yield np.fromfile(file, np.uint8, size).reshape(facts.height, facts.width, 3)

    def sound(self) -> Sound:
        return np.fromfile(self.path + ".f32", np.float32)

    def exists(self) -> bool:
        return any(os.path.exists(self.path + suffix) for suffix in _SUFFIXES)

    def linked(self) -> "RawMedia":
        """Return the same data under a name of its own, which can be deleted apart from this one."""
        twin = RawMedia(f"{self.path}-{uuid.uuid4().hex[:8]}")
        for suffix in _SUFFIXES:
            with writing(twin.path), suppress(FileNotFoundError):
                os.link(self.path + suffix, twin.path + suffix)
        return twin

    def delete(self) -> None:
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                os.remove(self.path + suffix)
