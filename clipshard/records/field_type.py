"""What a type of field answers for: how it is stored, how an item gets it, and how it is shown and exported.

A type is a file in `records/types/` with one subclass of FieldType. It needs `store`, `load` and `spec`. The other
methods suit a value that holds for the whole clip. ArrayType and TableType have more for arrays and for annotations.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clipshard.notes import Note
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed
from clipshard.records.record_format import Contents
from clipshard.records.rows import NO_NUMBER
from clipshard.records.views import View, ViewShape


@dataclass(frozen=True)
class TensorSpec:
    dtype: str
    """NumPy's name, or `string`."""
    shape: tuple[int | None, ...] = ()
    """None is a side that differs from item to item."""

    @property
    def filler(self) -> Any:
        """What stands for a value in JSON where there is none. It has the value's type and axes."""
        value: Any = "" if self.dtype == "string" else math.nan if "float" in self.dtype else NO_NUMBER
        for side in reversed(self.shape):
            value = [value] * (side or 1)
        return value


ValueSpec = TensorSpec | dict[str, TensorSpec]
"""A value is an array, a text, a list of texts, or a dict of those."""


@dataclass(frozen=True)
class TimedWords:
    """Drawn along the clip's time."""

    spans: list[tuple[int, int, str]]
    """Each start and end in the source's microseconds, and its words."""


@dataclass(frozen=True)
class Outlines:
    """Drawn on the frames."""

    boxes: list[tuple[int, tuple[float, ...], str]]
    """Each frame's number, (top, left, bottom, right) as fractions of the picture, and the box's words."""


@dataclass(frozen=True)
class Matrix:
    """Drawn as a heat map."""

    steps: int
    take: Callable[[Sequence[int]], NDArray[Any]]
    """Returns some of the steps, each with one or two axes."""


_ANY_VIEW = ViewShape(None, (None, None), None, None)
Drawing = str | TimedWords | Outlines | Matrix | None


class FieldType(ABC):
    """The methods that read a record raise LookupError or ValueError if it is not as declared."""

    lies_on_picture: ClassVar[bool] = False
    """Whether a crop or a flip changes it."""

    # From a feature into a record

    def recognises(self, value: Any) -> bool:
        """Tell whether a value that names no type, such as the result of a `python` feature, is of this one."""
        return False

    def usual_key(self, name: str, runs_by: str) -> str:
        """Return the record key of a feature's field. All further keys that `store` uses should begin alike."""
        return f"{name}/values"

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> Any:
        """Return a feature's value as `store` takes it. A ValueError fails the clip, as "NAME has the shape ..."."""
        return value

    def declared(self, field: Field, value: Any) -> Field:
        """Return the field with the `dtype` and `shape` that the description is to give for this checked value."""
        return replace(field, dtype="object")

    def notes(self, value: Any) -> Sequence[Note]:
        """Return what the build should count about a checked value."""
        return ()

    @abstractmethod
    def store(self, example: Any, field: Field, value: Any, facts: ClipFacts) -> None:
        """Add a value to a SequenceExample, under `field.key`. See `records/protos.py`."""

    # From a record into an item

    @abstractmethod
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> Any:
        """Return the value in the form of `spec`. `steps` are given only if it runs by frame or by time.

        An array may be a read-only view of the record.
        """

    def length(self, record: Parsed, field: Field) -> int:
        """Return how many steps a value has that runs by frame or by time, without decoding them."""
        return len(record.lists[field.key])

    @abstractmethod
    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        """Return the type and the shape of the value in an item."""

    def follows_views(self, field: Field) -> bool:
        """Tell whether an item gets the result of `follow`, once for each view, and not the whole value."""
        return type(self).follow is not FieldType.follow

    def follow(self, contents: Contents, field: Field, view: View) -> Any:
        """Return the value as one view has it: in its window, its crop and its flip."""
        return contents.value(field)

    def key_frames(self, contents: Contents, field: Field) -> Sequence[int]:
        """Return the frames that a manifest has annotated, in rising order. An item's window includes one of them."""
        return ()

    def is_score(self, field: Field) -> bool:
        return False

    def faults(self, field: Field, value: Any) -> Iterator[str]:
        """Yield what is wrong with a feature's loaded value. The build and `verify` ask."""
        spec = self.spec(field, _ANY_VIEW)
        for each, given in [(spec[name], value[name]) for name in spec] if isinstance(spec, dict) else [(spec, value)]:
            shape, dtype = np.shape(given), str(getattr(given, "dtype", "string"))
            fits = len(shape) == len(each.shape) and all(a in (None, b) for a, b in zip(each.shape, shape, strict=True))
            if not fits or dtype != each.dtype:
                yield f"has {field.name} as {dtype} {list(shape)}, and should have {each.dtype} {list(each.shape)}"

    # For people, and for other tools

    def form(self, field: Field) -> str:
        """Return what sort of value it is, in a few words."""
        return field.codec

    def summary(self, contents: Contents, field: Field) -> Any:
        """Return what `inspect --json` says of a record's value."""
        return as_json(contents.value(field))

    def lines(self, summary: Any) -> list[str]:
        """Return a `summary` in words."""
        return [summary if isinstance(summary, str) else json.dumps(summary, ensure_ascii=False)]

    def drawing(self, contents: Contents, field: Field) -> Drawing:
        """Return what the report shows of a record's value."""
        return "; ".join(self.lines(self.summary(contents, field)))

    def has_own_file(self, field: Field) -> bool:
        """Tell whether an export writes the loaded value as a NumPy file, and not into the clip's JSON."""
        return False

    def filler(self, field: Field) -> Any:
        """Return what an export's JSON has in a split in which no clip has a value."""
        spec = self.spec(field, _ANY_VIEW)
        return {name: column.filler for name, column in spec.items()} if isinstance(spec, dict) else spec.filler


def as_json(value: Any) -> Any:
    """Return a loaded value as JSON can hold it. A number that is missing is null."""
    if isinstance(value, dict):
        return {name: as_json(column) for name, column in value.items()}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
        return [as_json(item) for item in value]
    if isinstance(value, np.ndarray):
        return as_json(value[()])
    if isinstance(value, np.floating):
        return float(str(value)) if math.isfinite(value) else None  # By way of text, 3.72 is not 3.7200000286.
    return value.item() if isinstance(value, np.generic) else value
