"""Turns a clip's label numbers into the `label` of an item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import UsageError
from clipshard.records.rows import NO_NUMBER

_MOST_HOT_CLASSES = 10**7

LabelLists = tuple[NDArray[Any], NDArray[np.int64]]
"""How many labels each of some clips has, and all of them end to end."""


@dataclass(frozen=True)
class Targets:
    num_classes: int
    several: bool
    one_hot: bool

    @classmethod
    def of(cls, num_classes: int, several: bool, one_hot: bool, owner: str) -> "Targets":
        if one_hot and not 0 < num_classes <= _MOST_HOT_CLASSES:
            raise UsageError(
                f"one_hot needs from 1 to {_MOST_HOT_CLASSES:,} classes, and {owner} has {num_classes:,}. "
                "Give it a label column, and a label_map if the labels are large numbers."
            )
        return cls(num_classes, several, bool(one_hot))

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (self.num_classes,) if self.one_hot else (None,) if self.several else ()

    def counts(self, lists: Iterable[LabelLists]) -> NDArray[np.int64]:
        if self.num_classes > _MOST_HOT_CLASSES:
            raise UsageError(f"{self.num_classes:,} classes are too many to count. Build with a label_map.")
        counts = np.zeros(self.num_classes, np.int64)
        for _, numbers in lists:
            np.add.at(counts, numbers, 1)
        return counts

    def encode(self, numbers: Sequence[int]) -> NDArray[Any]:
        if self.one_hot:
            target = np.zeros(self.num_classes, np.float32)
            target[list(numbers)] = 1
            return target
        return np.array(numbers if self.several else next(iter(numbers), NO_NUMBER), np.int64)


def joined(lists: Iterable[LabelLists]) -> LabelLists:
    counts, numbers = map(np.concatenate, zip(*lists, strict=True))
    return counts, numbers


def balanced_weights(lists: LabelLists) -> NDArray[np.float64]:
    """Give each class an equal share, split evenly among its items. Items with no label are one more class."""
    counts, numbers = lists
    _, classes, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    owners = np.repeat(np.arange(len(counts)), counts)
    weights = np.where(counts, np.bincount(owners, 1 / sizes[classes], len(counts)), 1 / max((counts == 0).sum(), 1))
    return np.asarray(weights / weights.sum())
