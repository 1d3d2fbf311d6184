"""Puts a layout and the formats of frames and sound together, and reads a record by them.

A record is serialized SequenceExamples end to end, which parse as their merge:

    head | derived parts, in the order of their names | media

The head has all that comes from the manifest, a derived part has one feature, and the media has the frames and the
sound. So a build can make one part again and copy the bytes of the others, without parsing them.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clipshard.errors import DatasetError
from clipshard.records import keys
from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.formats import FRAME_FORMATS, SOUND_FORMATS
from clipshard.records.formats.base import FrameFormat, FrameWriter, Image, Sound, SoundFormat
from clipshard.records.formats.none import NoFrames, NoSound
from clipshard.records.layouts import LAYOUTS
from clipshard.records.layouts.base import Layout
from clipshard.records.lazy import parse_lazily
from clipshard.records.protos import Parsed, SequenceExample, get_texts, parse_example
from clipshard.records.rows import Row


@dataclass(frozen=True)
class RecordFormat:
    layout_name: str
    frames: FrameFormat
    sound: SoundFormat

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "RecordFormat":
        """Take `vars(Settings)`, or a description's settings."""

        def made(kind: Any) -> Any:
            return kind(**{field.name: settings[field.name] for field in dataclasses.fields(kind)})

        kinds = LAYOUTS[settings["layout"]].formats
        frames, sound = kinds or (FRAME_FORMATS[settings["frame_format"]], SOUND_FORMATS[settings["audio_format"]])
        return cls(settings["layout"], made(frames), made(sound))

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.layout_name]

    @property
    def stores_frames(self) -> bool:
        return not isinstance(self.frames, NoFrames)

    @property
    def stores_sound(self) -> bool:
        """Whether sound is stored if it is decoded."""
        return not isinstance(self.sound, NoSound)

    def head(self, row: Row, clip_id: str, facts: ClipFacts) -> bytes:
        return self.layout.head(row, clip_id, facts, self.frames)

    def media(self, frames: FrameWriter | None, sound: Sound | None, sample_rate: int) -> bytes:
        example = SequenceExample()
        if sound is not None:
            self.sound.store(example, sound, sample_rate)
        if frames is not None:
            frames.store(example)
        return bytes(example.SerializeToString())

    def read(self, record: Any, facts: ClipFacts, where: str, lazily: bool = False) -> "Contents":
        """Parse a record, or `lazily` each step of it when that is asked for. `where` names it in errors."""
        with _Blaming(where):
            return Contents(self, parse_lazily(record) if lazily else parse_example(record, where), facts, where)


class _Blaming:
    """A context in which a fault of the record raises DatasetError. A generator would cost three times as much."""

    __slots__ = ("_fault", "_where")

    def __init__(self, where: str, fault: str = "is damaged") -> None:
        self._where, self._fault = where, fault

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if kind is None or isinstance(error, DatasetError):
            return
        if isinstance(error, LookupError):
            raise DatasetError(f"{self._where} is damaged: it lacks a part that it should have ({error}).") from None
        if isinstance(error, ValueError):
            raise DatasetError(f"{self._where} {self._fault}: {error}.") from None


def owned(value: Any) -> Any:
    """Return a value that may be changed, and that keeps no record in memory."""
    is_view = isinstance(value, np.ndarray) and not (value.flags.writeable and value.flags.c_contiguous)
    return np.array(value, order="C") if is_view else value


@dataclass(slots=True)
class Contents(ClipMedia):
    """A parsed record. Each value is decoded when it is asked for, and any fault raises DatasetError."""

    format: RecordFormat
    parsed: Parsed
    facts: ClipFacts
    where: str

    @property
    def label_numbers(self) -> list[int]:
        return self.format.layout.label_numbers(self.parsed)

    @property
    def labels(self) -> list[str] | None:
        return self.format.layout.labels(self.parsed)

    @property
    def captions(self) -> list[str]:
        return get_texts(self.parsed.context, keys.CAPTION)

    def frame_count(self) -> int:
        with _Blaming(self.where):
            return self.format.frames.count(self.parsed, self.facts)

    def timestamps(self) -> Sequence[int]:
        with _Blaming(self.where):
            return self.format.frames.timestamps(self.parsed, self.facts)

    def frames(self, steps: Sequence[int] | None = None, factor: int = 1) -> Iterator[Image]:
        stored, steps = self.format.frames, range(self.facts.frames) if steps is None else steps
        decode = partial(stored.decode_reduced, factor=factor) if factor > 1 else stored.decode
        with _Blaming(self.where, "is damaged, with a frame that can't be decoded"):
            yield from decode(self.parsed, self.facts, steps)

    def reduced_frames(self, steps: Sequence[int], most: int) -> tuple[int, Iterator[Image]]:
        factor = min(most, self.format.frames.most_reduction)
        return factor, self.frames(steps, factor)

    def grey_frames(self, steps: Sequence[int], most: int) -> Iterator[Image]:
        """Yield the frames of `reduced_frames`, but grey if that is cheaper."""
        stored = self.format.frames
        with _Blaming(self.where, "is damaged, with a frame that can't be decoded"):
            yield from stored.decode_grey(self.parsed, self.facts, steps, min(most, stored.most_reduction))

    def sound(self, start: int = 0, count: int | None = None) -> Sound | None:
        with _Blaming(self.where):
            return self.format.sound.decode(self.parsed, self.facts, start, count) if self.facts.sample_rate else None

    def value(self, field: Field, steps: Sequence[int] | None = None) -> Any:
        """Return a declared field's value, or only some of its steps."""
        return owned(self.borrowed(field, steps))

    def borrowed(self, field: Field, steps: Sequence[int] | None = None) -> Any:
        """Like `value`, but an array may be a read-only view of the record."""
        with _Blaming(self.where):
            return field.type.load(self.parsed, field, steps)

    def length(self, field: Field) -> int:
        with _Blaming(self.where):
            return field.type.length(self.parsed, field)
