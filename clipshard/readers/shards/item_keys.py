"""Every key that an item can have: its type and shape, and how it is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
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
    is_remote: bool

    def all(self) -> dict[str, ItemKey]:
        stored, facts = self.description.record_format, self.catalogue.entry(0).facts
        shape = self._shape(facts)
        rate = facts.sample_rate if stored.stores_sound else 0
        samples = (shape.window.size(rate) if shape.window else None) if rate else 0
        label = TensorSpec("float32" if self.targets.one_hot else "int64", self.targets.shape)
        outputs = {
            "id": ItemKey(TensorSpec("string"), lambda reading: reading.entry.id),
            "video_path": ItemKey(TensorSpec("string"), lambda reading: reading.entry.source),
            "caption": ItemKey(TensorSpec("string"), lambda reading: next(iter(reading.contents.captions), "")),
            "captions": ItemKey(TEXTS, lambda reading: reading.contents.captions),
            "label": ItemKey(label, lambda reading: self.targets.encode(reading.entry.label)),
            "audio": self._of_all_views(TensorSpec("float32", (samples,)), Reading.sound),
            "length": self._of_each_view("length", TensorSpec("int64"), Reading.length),
        }
        if self.steps.are_frames:
            outputs["timestamps"] = self._of_each_view(
                "timestamps", TensorSpec("int64", (shape.steps,)), Reading.timestamps
            )
        if self.steps.are_frames and stored.stores_frames:
            pixels = TensorSpec("float32" if self.options.normalize else "uint8", (shape.steps, *shape.size, 3))
            outputs["frames"] = ItemKey(self._with_views(pixels), lambda reading: reading.frames(self.is_remote))
        return {field.name: self._of_field(field, shape) for field in self.description.fields} | outputs

    def _of_field(self, field: Field, shape: ViewShape) -> ItemKey:
        spec = field.type.spec(field, shape)
        if field.type.follows_views(field):
            return self._of_each_view(
                field.name, spec, lambda each, view: field.type.follow(each.contents, field, view)
            )
        return ItemKey(spec, lambda reading: reading.contents.value(field))

    def _shape(self, facts: ClipFacts) -> ViewShape:
        options, common = self.options, self.catalogue.common
        fewest, most = (math.ceil(frames / options.stride) for frames in self.catalogue.ranges["frames"])
        has_one_rate = not self.steps.are_frames or common("frame_rate") is not None
        return ViewShape(
            steps=options.num_frames or (most if most == fewest else None),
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
        return ItemKey(self._with_views(spec), read if self.options.views else lambda reading: read(reading)[0])

    def _of_each_view(self, key: str, spec: ValueSpec, read: Callable[[Reading, View], Any]) -> ItemKey:
        if not self.options.views:
            return ItemKey(spec, lambda reading: read(reading, reading.views[0]))
        return ItemKey(self._with_views(spec), lambda each: stacked(key, [read(each, view) for view in each.views]))
