"""Every key that an item can have: its type and shape, and how it is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clipshard.dataset.description import Description
from clipshard.readers.shards import values
from clipshard.readers.shards.catalogue import Catalogue
from clipshard.readers.shards.options import ItemOptions
from clipshard.readers.shards.padding import stacked
from clipshard.readers.shards.targets import Targets
from clipshard.readers.shards.views import Reading, Steps, View
from clipshard.records.fields import HEAD, Field

USUAL_KEYS = ("id", "frames", "timestamps", "audio", "label", "caption")


@dataclass(frozen=True)
class TensorSpec:
    dtype: str
    """NumPy's name, or `string`."""
    shape: tuple[int | None, ...] = ()
    """None is a side that differs from item to item."""


@dataclass(frozen=True)
class ItemKey:
    spec: TensorSpec | dict[str, TensorSpec]
    read: Callable[[Reading], Any]
    """Never a lambda, since readers are pickled."""


_NUMBERS, _TEXTS = TensorSpec("int64", (None,)), TensorSpec("string", (None,))
_SPAN = {"start_us": _NUMBERS, "end_us": _NUMBERS}
_LABEL = {"label": _NUMBERS, "label_name": _TEXTS}
_COLUMNS = {
    "segments": {**_SPAN, **_LABEL, "caption": _TEXTS},
    "subtitles": {**_SPAN, "text": _TEXTS},
    "boxes": {
        "frame": _NUMBERS,
        "time_us": _NUMBERS,
        "box": TensorSpec("float32", (None, 4)),
        **_LABEL,
        "track": _NUMBERS,
    },
}


def fields_of(description: Description) -> list[Field]:
    """Return the declared fields, and the context columns of a split that is too old to declare them."""
    declared = {field.name for field in description.fields}
    columns = [name for name in description.settings.get("context_columns") or () if name not in declared]
    return [*description.fields, *(Field(name, name, "string", (), "clip", codec="text") for name in columns)]


def usual_keys(outputs: dict[str, ItemKey], fields: list[Field]) -> list[str]:
    """Return what a reader gives when `keys` is not set."""
    return [*(key for key in USUAL_KEYS if key in outputs), *(field.name for field in fields if field.part != HEAD)]


@dataclass(frozen=True)
class Outputs:
    """Lists the keys that one split can give under one reader's options."""

    description: Description
    catalogue: Catalogue
    options: ItemOptions
    steps: Steps
    targets: Targets

    def all(self) -> dict[str, ItemKey]:
        stored, facts = self.description.record_format, self.catalogue.entry(0).facts
        samples = self._window_size(facts.sample_rate) if facts.sample_rate and stored.stores_sound else 0
        label = TensorSpec("float32" if self.targets.one_hot else "int64", self.targets.shape)
        outputs = {
            "id": ItemKey(TensorSpec("string"), _id),
            "video_path": ItemKey(TensorSpec("string"), _video_path),
            "caption": ItemKey(TensorSpec("string"), _caption),
            "captions": ItemKey(_TEXTS, _captions),
            "label": ItemKey(label, partial(_label, self.targets)),
            "audio": self._of_all_views(TensorSpec("float32", (samples,)), values.sound),
            "length": self._of_each_view("length", TensorSpec("int64"), values.length),
        }
        if self.steps.are_frames:
            outputs["timestamps"] = self._of_each_view(
                "timestamps", TensorSpec("int64", (self._count(),)), values.timestamps
            )
        if self.steps.are_frames and stored.stores_frames:
            pixels = TensorSpec("float32" if self.options.normalize else "uint8", (self._count(), *self._size(), 3))
            outputs["frames"] = self._of_all_views(pixels, values.frames)
        return {field.name: self._of_field(field) for field in fields_of(self.description)} | outputs

    def _of_field(self, field: Field) -> ItemKey:
        spec: TensorSpec | dict[str, TensorSpec]
        read: Callable[[Field, Reading, View], Any]
        if field.codec in _COLUMNS:
            spec, read = _COLUMNS[field.codec], values.boxes if field.codec == "boxes" else values.spans
        elif field.codec == "flow":
            count = self._count()
            spec, read = TensorSpec(field.dtype, (count and count - 1, *self._size(), 2)), values.flow
        elif field.runs_by == "frame":
            spec, read = TensorSpec(field.dtype, (self._count(), *field.shape)), values.by_frame
        elif field.runs_by == "time":
            is_counted = self.steps.field and self.steps.field.rate == field.rate
            rows = self.options.num_frames if is_counted else self._window_size(field.rate or 0)
            spec, read = TensorSpec(field.dtype, (rows, *field.shape)), values.by_time
        else:
            return ItemKey(TensorSpec(field.dtype, field.shape), partial(_whole, field))
        return self._of_each_view(field.name, spec, partial(read, field))

    def _count(self) -> int | None:
        counts = -(-self.catalogue.column("frames") // self.options.stride)
        return self.options.num_frames or (int(counts[0]) if (counts == counts[0]).all() else None)

    def _size(self) -> tuple[int | None, int | None]:
        return self.options.crop or (self.catalogue.common("height"), self.catalogue.common("width"))

    def _window_size(self, rate: float) -> int | None:
        if self.steps.are_frames and self.catalogue.common("frame_rate") is None:
            return None
        return self.steps.window_size(self.options, self.catalogue.entry(0).facts, rate)

    def _with_views(self, spec: Any) -> Any:
        if isinstance(spec, dict):
            return {column: self._with_views(each) for column, each in spec.items()}
        views = self.options.views
        return replace(spec, shape=(views[0] * views[1], *spec.shape)) if views else spec

    def _of_all_views(self, spec: TensorSpec, read: Callable[[Reading], Any]) -> ItemKey:
        return ItemKey(self._with_views(spec), partial(_all_views, read))

    def _of_each_view(
        self, key: str, spec: TensorSpec | dict[str, TensorSpec], read: Callable[[Reading, View], Any]
    ) -> ItemKey:
        return ItemKey(self._with_views(spec), partial(_each_view, key, read))


def _all_views(read: Callable[[Reading], Any], reading: Reading) -> Any:
    return read(reading) if reading.options.views else read(reading)[0]


def _each_view(key: str, read: Callable[[Reading, View], Any], reading: Reading) -> Any:
    found = [read(reading, view) for view in reading.views]
    return stacked(key, found) if reading.options.views else found[0]


def _whole(field: Field, reading: Reading) -> Any:
    value = reading.contents.value(field)
    return value if isinstance(value, str) else np.array(value, field.dtype)


def _id(reading: Reading) -> str:
    return reading.entry.id


def _video_path(reading: Reading) -> str:
    return reading.entry.source


def _caption(reading: Reading) -> str:
    return next(iter(reading.contents.captions), "")


def _captions(reading: Reading) -> list[str]:
    return reading.contents.captions


def _label(targets: Targets, reading: Reading) -> Any:
    return targets.encode(reading.entry.label)
