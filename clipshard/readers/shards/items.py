"""Makes items of a split's records. Every shard reader gets its items here, so they can't disagree."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.entries import Listed
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError, UsageError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.shards.arrays import ArrayReader
from clipshard.readers.shards.batches import Draft, Item, finished
from clipshard.readers.shards.catalogue import Catalogue
from clipshard.readers.shards.item_keys import ItemKey, ItemKeys, usual_keys
from clipshard.readers.shards.options import Draw, ItemArguments, ItemOptions
from clipshard.readers.shards.regions import regions
from clipshard.readers.shards.targets import Targets, balanced_weights
from clipshard.readers.shards.views import Reading, Steps
from clipshard.records.clip_media import ClipMedia
from clipshard.records.fields import HEAD
from clipshard.records.record_format import Contents
from clipshard.storage.threads import parallel_map
from clipshard.text import some

_MOST_PADDING = 4
"""A window that is this many times as long as any clip was meant in another unit."""


def _optional_columns(options: ItemOptions) -> list[str]:
    keys = set(options.keys or ["frames"])
    return ["source"] if "video_path" in keys else [] if keys & {"frames", "audio"} else ["part_places"]


class Items:
    def __init__(self, output_path: str | os.PathLike[str], split: str, arguments: ItemArguments) -> None:
        self.options = options = ItemOptions.of(arguments)
        self.split = Split.open(output_path, split, options.version)
        self.catalogue = Catalogue(self.split, _optional_columns(options))
        self.targets = Targets.of(self.split, self.catalogue, options.one_hot)
        self._name = f"The split {split!r} in {self.split.paths.output}"
        self._steps = self._choose_steps()
        fields = {field.name: field for field in self.split.description.fields}
        self._fields = [fields[key] for key in self.outputs if key in fields]
        has_most = "frames" in self.outputs or self._bulky_keys() <= set(self.outputs)
        self._takes_all = options.num_frames is None and options.stride == 1 and has_most
        arrays = ArrayReader(self.split, options, self._steps, self.targets, self.outputs)
        self._arrays = arrays if options.keys and arrays.can_serve else None
        self._check_picture()

    @cached_property
    def outputs(self) -> dict[str, ItemKey]:
        description, is_remote = self.split.description, bool(storage.scheme(self.split.paths.output))
        possible = ItemKeys(description, self.catalogue, self.options, self._steps, self.targets, is_remote).all()
        keys = self.options.keys or usual_keys(possible, self.split.description.fields)
        if unknown := [key for key in keys if key not in possible]:
            raise UsageError(f"{self._name} has no {some(unknown)}. Its keys are {some(sorted(possible), 100)}.")
        return {key: possible[key] for key in keys}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "outputs"}  # It holds lambdas.

    def _bulky_keys(self) -> set[str]:
        stored, fields = self.split.format, self.split.description.fields
        keys = {field.name for field in fields if field.part != HEAD and field.runs_by != "clip"}
        keys |= {"frames"} if stored.stores_frames and self._steps.are_frames else set()
        return keys | ({"audio"} if stored.stores_sound and self.split.description.settings["decode_audio"] else set())

    def _choose_steps(self) -> Steps:
        if self.catalogue.ranges["frames"][0]:
            return Steps(are_frames=True)
        options, fields = self.options, self.split.description.fields
        timed = [each for each in fields if each.runs_by == "time"]
        asked = [each for each in timed if not options.keys or each.name in options.keys]
        if not asked and (options.stride > 1 or options.sampling == "segments"):
            raise UsageError(f"{self._name} has sound alone, so stride and sampling='segments' have nothing to skip.")
        counted = min(timed, key=lambda field: field.rate or 0, default=None)
        if counted and counted.rate and counted not in asked:
            seconds = (options.window_steps or 0) / counted.rate
            longest = self.catalogue.ranges["length_us"][1] / MICROSECONDS
            if seconds > _MOST_PADDING * longest:
                raise UsageError(
                    f"{self._name} has no frames, so num_frames counts the rows of {counted.name}, {counted.rate:g} a "
                    f"second. {options.num_frames:,} make {seconds:g} s, and its longest clip has {longest:g} s. "
                    "Lower num_frames."
                )
        return Steps(are_frames=False, field=counted)

    def _check_picture(self) -> None:
        options, description = self.options, self.split.description
        has_pixels = self.split.format.stores_frames or any(f.type.lies_on_picture for f in description.fields)
        if not has_pixels and (options.crop or options.flip or options.normalize):
            raise UsageError(f"{self._name} stores no frames, so crop, scale, flip and normalize would change nothing.")
        if options.crop is None or options.scale is not None:
            return
        height, width = options.crop
        if self.catalogue.ranges["height"][0] < height or self.catalogue.ranges["width"][0] < width:
            entry = self.catalogue.first(lambda each: each.facts.height < height or each.facts.width < width)
            raise UsageError(
                f"A crop of {height}x{width} does not fit the {entry.facts.height}x{entry.facts.width} frames of "
                f"{self.split.where(entry)}. Crop less, set scale, or build with a larger short_side."
            )

    def __len__(self) -> int:
        return len(self.catalogue)

    def read(self, number: int, draw: Draw | None) -> Item:
        return finished(self.draft(self.catalogue.entry(number), draw))

    def drafts(self, numbers: Sequence[int], draws: Sequence[Draw | None]) -> list[Draft]:
        entries = zip(map(self.catalogue.entry, numbers), draws, strict=True)
        return list(parallel_map(lambda pair: self.draft(*pair), entries, self.split.paths.output))

    @property
    def has_arrays_alone(self) -> bool:
        return self._arrays is not None

    def is_read_in_part(self, entry: Listed) -> bool:
        """Tell whether to fetch just the bytes that an item needs, and not the whole record."""
        return bool(entry.outline_length) and not self._takes_all

    def draft(self, entry: Listed, draw: Draw | None, record: memoryview | None = None) -> Draft:
        """Fetch a record unless it is given. Nothing but the chosen keys and steps will be decoded."""
        if self._arrays and self._arrays.serves(entry):
            return self._arrays.draft(entry, draw, record)
        if record is None and self.is_read_in_part(entry):
            contents = self.split.outlined_contents(entry)
        else:
            record = self.split.records([entry])[0] if record is None else record
            contents = self.split.format.read(record, entry.facts, self.split.where(entry), lazily=True)
        if (contents.frame_count(), tuple(contents.label_numbers)) != (entry.facts.frames, entry.label):
            raise DatasetError(f"{contents.where} does not have the frames and labels that the index lists.")
        return self.draft_from(entry, contents, contents, draw)

    def draft_from(self, entry: Listed, contents: Contents, media: ClipMedia, draw: Draw | None) -> Draft:
        """Return the draft of a clip whose frames and sound come from `media`, and all else from `contents`."""
        key_frames = sorted({frame for field in self._fields for frame in field.type.key_frames(contents, field)})
        places = regions(self.options, (entry.facts.height, entry.facts.width), draw)
        reading = Reading(entry, contents, media, self.options, self._steps, draw, key_frames, places)
        return Draft({key: output.read(reading) for key, output in self.outputs.items()})


class Reader:
    """What the shard readers' classes tell about their split. All of it comes from the index."""

    _items: Items

    @property
    def version(self) -> int:
        """The version of the split that was opened."""
        return self._items.split.description.version

    @property
    def num_classes(self) -> int:
        """The largest label number of any split in the folder, plus 1."""
        return self._items.targets.num_classes

    @property
    def labels(self) -> dict[str, int]:
        """Each label's number, over all splits in the folder."""
        return dict(self._items.targets.names)

    @property
    def class_counts(self) -> NDArray[np.int64]:
        """How many of this split's records have each label, by its number."""
        return self._items.targets.counts(self._items.catalogue)

    @property
    def balanced_weights(self) -> NDArray[np.float64]:
        """For each record, the probability with which to draw it so that all classes come equally often."""
        return balanced_weights(self._items.catalogue)

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint, so it holds no address.
        paths = self._items.split.paths
        return f"{type(self).__name__}({paths.output!r}, {paths.split!r}, {self._items.options})"
