"""Turns a record's label numbers into the `label` of an item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.description import other_descriptions
from clipshard.dataset.labels import clash, may_have_several
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError, UsageError
from clipshard.readers.shards.catalogue import Catalogue
from clipshard.records.rows import NO_NUMBER

_MOST_HOT_CLASSES = 10**7


@dataclass(frozen=True)
class Targets:
    names: dict[str, int]
    num_classes: int
    several: bool
    one_hot: bool

    @classmethod
    def of(cls, split: Split, catalogue: Catalogue, one_hot: bool) -> "Targets":
        own, others = split.description, other_descriptions(split.paths)
        names, num_classes = dict(own.labels), own.num_classes
        for other in others:
            # A trial set binds no numbers, so later splits may differ from it.
            if not clash(own.labels, other.labels):
                names |= other.labels
            num_classes = max(num_classes, other.num_classes)
        if (
            "label" in catalogue.ranges
            and not 0 <= catalogue.ranges["label"][0] <= catalogue.ranges["label"][1] < num_classes
        ):
            wrong = next(end for end in catalogue.ranges["label"] if not 0 <= end < num_classes)
            entry = catalogue.first(lambda each: wrong in each.label)
            raise DatasetError(f"{split.where(entry)} has the label {wrong}, and there are {num_classes:,} classes.")
        if one_hot and not 0 < num_classes <= _MOST_HOT_CLASSES:
            raise UsageError(
                f"one_hot needs from 1 to {_MOST_HOT_CLASSES:,} classes, and {split.paths.output} has "
                f"{num_classes:,}. Build it with a label column, and a label_map if the labels are large numbers."
            )
        # The setting counts too, or a small split might get another shape than the one that it validates.
        several = may_have_several(own.settings) or catalogue.ranges["labels"][1] > 1
        return cls(dict(sorted(names.items(), key=lambda pair: pair[1])), num_classes, several, bool(one_hot))

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (self.num_classes,) if self.one_hot else (None,) if self.several else ()

    def counts(self, catalogue: Catalogue) -> NDArray[np.int64]:
        if self.num_classes > _MOST_HOT_CLASSES:
            raise UsageError(f"{self.num_classes:,} classes are too many to count. Build with a label_map.")
        counts = np.zeros(self.num_classes, np.int64)
        for _, numbers in catalogue.labels():
            np.add.at(counts, numbers, 1)
        return counts

    def encode(self, numbers: Sequence[int]) -> NDArray[Any]:
        if self.one_hot:
            target = np.zeros(self.num_classes, np.float32)
            target[list(numbers)] = 1
            return target
        return np.array(numbers if self.several else next(iter(numbers), NO_NUMBER), np.int64)


def balanced_weights(catalogue: Catalogue) -> NDArray[np.float64]:
    """Give each class an equal share, split evenly among its records. Records with no label are one more class."""
    counts, numbers = map(np.concatenate, zip(*catalogue.labels(), strict=True))
    _, classes, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    owners = np.repeat(np.arange(len(counts)), counts)
    weights = np.where(counts, np.bincount(owners, 1 / sizes[classes], len(counts)), 1 / max((counts == 0).sum(), 1))
    return np.asarray(weights / weights.sum())
