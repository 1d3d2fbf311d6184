"""Fetches a split's records, or the parts of them that items need."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.description import other_descriptions
from clipshard.dataset.entries import Listed, rows_of_table
from clipshard.dataset.labels import clash, may_have_several
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError, UsageError
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.maker import ItemMaker
from clipshard.readers.items.options import Draw, ItemArguments, ItemOptions
from clipshard.readers.items.shapes import ShapeRule, Shapes
from clipshard.readers.items.source import Items
from clipshard.readers.items.targets import LabelLists, Targets
from clipshard.readers.items.traits import Traits
from clipshard.readers.shards.arrays import ArrayReader
from clipshard.readers.shards.catalogue import Catalogue
from clipshard.records.annotations.fields import text_counts
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import HEAD
from clipshard.records.rows import TEXT_KINDS
from clipshard.settings.shapes import BUCKET_SETTINGS
from clipshard.storage.threads import parallel_map


def _optional_columns(options: ItemOptions) -> list[str]:
    keys = set(options.keys or ["frames"])
    return ["source"] if "video_path" in keys else [] if keys & {"frames", "audio"} else ["part_places"]


class ShardItems(Items):
    def __init__(self, output_path: str | os.PathLike[str], name: str, arguments: ItemArguments) -> None:
        options = ItemOptions.of(arguments)
        self.split = split = Split.open(output_path, name, options.version)
        self.catalogue, self.version = Catalogue(split, _optional_columns(options)), split.description.version
        facts = self.catalogue.entry(0).facts
        traits = Traits(
            name=f"The split {name!r} in {split.paths.output}",
            format=split.format,
            fields=split.description.fields,
            sample_rate=facts.sample_rate if split.format.stores_sound else 0,
            audio_channels=facts.audio_channels,
            ranges=self.catalogue.ranges,
            has_buckets=any(map(split.description.settings.get, BUCKET_SETTINGS)),
            is_remote=bool(storage.scheme(split.paths.output)),
        )
        labels, targets = self._targets(options.one_hot)
        super().__init__(maker := ItemMaker(traits, options, targets), labels, len(self.catalogue))
        has_most = "frames" in maker.outputs or self._bulky_keys() <= set(maker.outputs)
        self._takes_all = options.num_frames is None and options.stride == 1 and not options.fps and has_most
        arrays = ArrayReader(split, options, maker.steps, targets, maker.outputs)
        self._arrays = arrays if options.keys and arrays.can_serve else None
        if not maker.fits(traits.ranges["height"][0], traits.ranges["width"][0]):
            entry = self.catalogue.first(lambda each: not maker.fits(each.facts.height, each.facts.width))
            size = f"{entry.facts.height}x{entry.facts.width}"
            raise UsageError(maker.misfit(f"the {size} frames of {split.where(entry)}"))

    def __repr__(self) -> str:
        return f"({self.split.paths.output!r}, {self.split.paths.split!r}, {self.options})"

    def _targets(self, one_hot: bool) -> tuple[dict[str, int], Targets]:
        """Return the labels and the classes of all splits in the folder."""
        own, ranges = self.split.description, self.catalogue.ranges
        names, num_classes = dict(own.labels), own.num_classes
        for other in other_descriptions(self.split.paths):
            # A trial set binds no numbers, so later splits may differ from it.
            if not clash(own.labels, other.labels):
                names |= other.labels
            num_classes = max(num_classes, other.num_classes)
        if wrong := [end for end in ranges.get("label", ()) if not 0 <= end < num_classes]:
            where = self.split.where(self.catalogue.first(lambda each: wrong[0] in each.label))
            raise DatasetError(f"{where} has the label {wrong[0]}, and there are {num_classes:,} classes.")
        # The setting counts too, or a small split might get another shape than the one that it validates.
        several = may_have_several(own.settings) or ranges["labels"][1] > 1
        targets = Targets.of(num_classes, several, one_hot, self.split.paths.output)
        return dict(sorted(names.items(), key=lambda pair: pair[1])), targets

    def _bulky_keys(self) -> set[str]:
        traits = self.maker.traits
        keys = {field.name for field in traits.fields if field.part != HEAD and field.runs_by != "clip"}
        keys |= {"frames"} if traits.format.stores_frames and self.maker.steps.are_frames else set()
        return keys | ({"audio"} if traits.sample_rate else set())

    def _label_lists(self) -> Iterator[LabelLists]:
        return self.catalogue.lists("label")

    def _text_counts(self, kind: int) -> NDArray[np.int64]:
        lists = list(self.catalogue.lists("text_counts"))
        if all(lengths.all() for lengths, _ in lists):
            return np.concatenate([numbers[kind :: len(TEXT_KINDS)] for _, numbers in lists])
        heads = (head for some in self.split.batches(1024) for head in self.split.heads(some))
        return np.fromiter((text_counts(head)[kind] for head in heads), np.int64)

    def _clip_shapes(self, rule: ShapeRule) -> Shapes:
        names = ["start_us", "end_us", "frames", "height", "width", *["frame_times"] * bool(self.options.fps)]
        rows = (row for table in self.split.tables(names) for row in rows_of_table(table.select(names)))
        return np.fromiter((rule.shape(ClipFacts(**dict(zip(names, row, strict=True)))) for row in rows), np.int64)

    @property
    def starts(self) -> list[int]:
        """The first item of each part of the index, and then the number of items."""
        return self.catalogue.starts if self.firsts is None else self.firsts[self.catalogue.starts].tolist()

    @property
    def has_arrays_alone(self) -> bool:
        return self._arrays is not None

    def locate(self, number: int) -> tuple[Listed, int]:
        """Return an item's record, and the item's own number among that record's."""
        clip, text = self.place(number)
        return self.catalogue.entry(clip), text

    def draft(self, number: int, draw: Draw | None) -> Draft:
        return self.draft_of(*self.locate(number), draw)

    def drafts(self, numbers: Sequence[int], draws: Sequence[Draw | None], cores: int = 1) -> list[Draft]:
        located = zip(map(self.locate, numbers), draws, strict=True)
        return list(parallel_map(lambda pair: self.draft_of(*pair[0], pair[1]), located, self.split.paths.output))

    def is_read_in_part(self, entry: Listed) -> bool:
        """Tell whether to fetch just the bytes that an item needs, and not the whole record."""
        return bool(entry.outline_length) and not self._takes_all

    def draft_of(self, entry: Listed, text: int, draw: Draw | None, record: memoryview | None = None) -> Draft:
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
        return self.maker.draft(entry, contents, contents, draw, text)
