"""Every key that an item can have: its type and shape, and how it is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from clipshard.readers.items import video_metadata
from clipshard.readers.items.options import ItemOptions
from clipshard.readers.items.padding import stacked
from clipshard.readers.items.targets import Targets
from clipshard.readers.items.traits import Traits
from clipshard.readers.items.views import Reading, Steps
from clipshard.records.annotations.fields import CONVERSATIONS
from clipshard.records.field_type import TensorSpec, ValueSpec
from clipshard.records.fields import HEAD, Field
from clipshard.records.table_type import TEXTS
from clipshard.records.types.conversations import MEMBERS
from clipshard.records.views import View, ViewShape

USUAL_KEYS = ("id", "frames", "timestamps", "audio", "label", "caption")


@dataclass(frozen=True)
class ItemKey:
    spec: ValueSpec
    read: Callable[[Reading], Any]


@dataclass(frozen=True)
class ItemKeys:
    """Lists the keys that one source can give under one reader's options."""

    traits: Traits
    options: ItemOptions
    steps: Steps
    targets: Targets

    def usual(self, possible: dict[str, ItemKey]) -> list[str]:
        """Return what a reader gives when `keys` is not set."""
        fields, said = self.traits.fields, "conversation" if self.options.each == "conversation" else "conversations"
        wanted = [*USUAL_KEYS, *((said, "video_metadata") if CONVERSATIONS in fields else ())]
        return [*(key for key in wanted if key in possible), *(field.name for field in fields if field.part != HEAD)]

    def all(self) -> dict[str, ItemKey]:
        traits, shape, rate = self.traits, self._shape(), self.traits.sample_rate
        samples = (shape.window.size(rate) if shape.window else None) if rate else 0
        channels = (traits.audio_channels,) if rate and traits.audio_channels > 1 else ()
        caption = _own_caption if self.options.each == "caption" else _first_caption
        label = TensorSpec("float32" if self.targets.one_hot else "int64", self.targets.shape)
        outputs = {
            "id": ItemKey(TensorSpec("string"), lambda reading: reading.subject.id),
            "video_path": ItemKey(TensorSpec("string"), lambda reading: reading.subject.source),
            "caption": ItemKey(TensorSpec("string"), caption),
            "captions": ItemKey(TEXTS, lambda reading: reading.contents.captions),
            "label": ItemKey(label, lambda reading: self.targets.encode(reading.subject.label)),
            "audio": self._of_all_views(TensorSpec("float32", (samples, *channels)), Reading.sound),
            "length": self._of_each_view("length", TensorSpec("int64"), Reading.length),
        }
        if self.steps.are_frames:
            outputs["timestamps"] = self._of_each_view(
                "timestamps", TensorSpec("int64", (shape.steps,)), Reading.timestamps
            )
        if self.steps.are_frames and traits.format.stores_frames:
            pixels = TensorSpec("float32" if self.options.normalize else "uint8", (shape.steps, *shape.size, 3))
            outputs["frames"] = ItemKey(self._with_views(pixels), lambda reading: reading.frames(traits))
        if self.options.each == "conversation":
            outputs["conversation"] = ItemKey(dict.fromkeys(MEMBERS, TEXTS), _own_conversation)
        # A list's own column of that name hides it.
        metadata = {"video_metadata": self._metadata(shape)} if self.steps.are_frames else {}
        return metadata | {field.name: self._of_field(field, shape) for field in traits.fields} | outputs

    def _metadata(self, shape: ViewShape) -> ItemKey:
        def read(reading: Reading) -> list[dict[str, Any]]:
            return [video_metadata.video_metadata(reading, view) for view in reading.views]

        return self._of_all_views(video_metadata.spec(shape.steps), read)

    def _of_field(self, field: Field, shape: ViewShape) -> ItemKey:
        spec = field.type.spec(field, shape)
        if field.type.follows_views(field):
            return self._of_each_view(
                field.name, spec, lambda each, view: field.type.follow(each.contents, field, view)
            )
        return ItemKey(spec, lambda reading: reading.contents.value(field))

    def _shape(self) -> ViewShape:
        options, common = self.options, self.traits.common
        fewest, most = (math.ceil(frames / options.stride) for frames in self.traits.ranges["frames"])
        has_one_rate = not self.steps.are_frames or options.fps or common("frame_rate") is not None
        return ViewShape(
            steps=options.num_frames or (most if most == fewest and not options.fps else None),
            size=options.crop or (common("height"), common("width")),
            window=self.steps.window(options, common("frame_rate"), self.traits.sample_rate) if has_one_rate else None,
            num_frames=options.num_frames,
        )

    def _with_views(self, spec: Any) -> Any:
        if isinstance(spec, dict):
            return {column: self._with_views(each) for column, each in spec.items()}
        views = self.options.views
        return replace(spec, shape=(views[0] * views[1], *spec.shape)) if views else spec

    def _of_all_views(self, spec: ValueSpec, read: Callable[[Reading], Any]) -> ItemKey:
        return ItemKey(self._with_views(spec), read if self.options.views else lambda reading: read(reading)[0])

    def _of_each_view(self, key: str, spec: ValueSpec, read: Callable[[Reading, View], Any]) -> ItemKey:
        if not self.options.views:
            return ItemKey(spec, lambda reading: read(reading, reading.views[0]))
        return ItemKey(self._with_views(spec), lambda each: stacked(key, [read(each, view) for view in each.views]))


def _first_caption(reading: Reading) -> str:
    return next(iter(reading.contents.captions), "")


def _own_caption(reading: Reading) -> str:
    return reading.contents.captions[reading.text]


def _own_conversation(reading: Reading) -> Any:
    return reading.contents.value(CONVERSATIONS)[reading.text]
