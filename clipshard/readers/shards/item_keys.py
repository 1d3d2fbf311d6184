"""Every key that an item can have: its type and shape, and how it is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from clipshard.dataset.description import Description
from clipshard.readers.shards.catalogue import Catalogue
from clipshard.readers.shards.options import ItemOptions
from clipshard.readers.shards.padding import stacked
from clipshard.readers.shards.targets import Targets
from clipshard.readers.shards.views import Reading, Steps
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import TensorSpec, ValueSpec
from clipshard.records.fields import HEAD, Field
from clipshard.records.table_type import TEXTS
from clipshard.records.views import View, ViewShape

USUAL_KEYS = ("id", "frames", "timestamps", "audio", "label", "caption")


@dataclass(frozen=True)
class ItemKey:
    spec: ValueSpec
    read: Callable[[Reading], Any]
    """Never a lambda, since readers are pickled."""


def usual_keys(outputs: dict[str, ItemKey], fields: list[Field]) -> list[str]:
    """Return what a reader gives when `keys` is not set."""
    return [*(key for key in USUAL_KEYS if key in outputs), *(field.name for field in fields if field.part != HEAD)]


@dataclass(frozen=True)
class ItemKeys:
    """Lists the keys that one split can give under one reader's options."""

    description: Description
    catalogue: Catalogue
    options: ItemOptions
    steps: Steps
    targets: Targets

    def all(self) -> dict[str, ItemKey]:
        stored, facts = self.description.record_format, self.catalogue.entry(0).facts
        shape = self._shape(facts)
        rate = facts.sample_rate if stored.stores_sound else 0
        samples = (shape.window.size(rate) if shape.window else None) if rate else 0
        label = TensorSpec("float32" if self.targets.one_hot else "int64", self.targets.shape)
        outputs = {
            "id": ItemKey(TensorSpec("string"), _id),
            "video_path": ItemKey(TensorSpec("string"), _video_path),
            "caption": ItemKey(TensorSpec("string"), _caption),
            "captions": ItemKey(TEXTS, _captions),
            "label": ItemKey(label, partial(_label, self.targets)),
            "audio": self._of_all_views(TensorSpec("float32", (samples,)), Reading.sound),
            "length": self._of_each_view("length", TensorSpec("int64"), Reading.length),
        }
        if self.steps.are_frames:
            outputs["timestamps"] = self._of_each_view(
                "timestamps", TensorSpec("int64", (shape.steps,)), Reading.timestamps
            )
        if self.steps.are_frames and stored.stores_frames:
            pixels = TensorSpec("float32" if self.options.normalize else "uint8", (shape.steps, *shape.size, 3))
            outputs["frames"] = self._of_all_views(pixels, Reading.frames)
        return {field.name: self._of_field(field, shape) for field in self.description.fields} | outputs

    def _of_field(self, field: Field, shape: ViewShape) -> ItemKey:
        spec = field.type.spec(field, shape)
        if field.type.follows_views(field):
            return self._of_each_view(field.name, spec, partial(_followed, field))
        return ItemKey(spec, partial(_whole, field))

    def _shape(self, facts: ClipFacts) -> ViewShape:
        options, common = self.options, self.catalogue.common
        counts = -(-self.catalogue.column("frames") // options.stride)
        has_one_rate = not self.steps.are_frames or common("frame_rate") is not None
        return ViewShape(
            steps=options.num_frames or (int(counts[0]) if (counts == counts[0]).all() else None),
            size=options.crop or (common("height"), common("width")),
            window=self.steps.window(options, facts) if has_one_rate else None,
            num_frames=options.num_frames,
        )

    def _with_views(self, spec: Any) -> Any:
        if isinstance(spec, dict):
            return {column: self._with_views(each) for column, each in spec.items()}
        views = self.options.views
        return replace(spec, shape=(views[0] * views[1], *spec.shape)) if views else spec

    def _of_all_views(self, spec: TensorSpec, read: Callable[[Reading], Any]) -> ItemKey:
        return ItemKey(self._with_views(spec), partial(_all_views, read))

    def _of_each_view(self, key: str, spec: ValueSpec, read: Callable[[Reading, View], Any]) -> ItemKey:
        return ItemKey(self._with_views(spec), partial(_each_view, key, read))


def _all_views(read: Callable[[Reading], Any], reading: Reading) -> Any:
    return read(reading) if reading.options.views else read(reading)[0]


def _each_view(key: str, read: Callable[[Reading, View], Any], reading: Reading) -> Any:
    found = [read(reading, view) for view in reading.views]
    return stacked(key, found) if reading.options.views else found[0]


def _followed(field: Field, reading: Reading, view: View) -> Any:
    return field.type.follow(reading.contents, field, view)


def _whole(field: Field, reading: Reading) -> Any:
    return reading.contents.value(field)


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
