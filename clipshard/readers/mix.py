"""`clipshard.Mix`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from fractions import Fraction
from itertools import accumulate, combinations
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.labels import clash
from clipshard.errors import UsageError
from clipshard.readers.arguments import position, positive
from clipshard.readers.dataset import Dataset
from clipshard.readers.epochs import Epochs
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.source import Reader
from clipshard.readers.loading import calling_collate, calling_dataset
from clipshard.readers.spread import spread_start, spread_step
from clipshard.text import counted


class Mix:
    """One dataset in which each of `datasets` has its weight's share of an epoch.

    An epoch has `length` items, or as many as the datasets have together. One with more items than its share goes on
    in the next epoch where it left off, and one with fewer is repeated. Label numbers that disagree are refused.
    """

    def __init__(self, datasets: Iterable[Any], weights: Iterable[float] | None = None, *, length: int | None = None):
        self.datasets = _checked_datasets(datasets)
        self._sizes = list(map(len, self.datasets))
        shares = _checked_weights(self._sizes if weights is None else weights, self._sizes)
        whole = sum(size for size, share in zip(self._sizes, shares, strict=True) if share)
        self.counts = _dealt(whole if length is None else positive("length", length), shares)
        """How many items of an epoch come from each dataset."""
        self._steps, self._epochs, self._passes = list(map(spread_step, self._sizes)), Epochs(len(self)), Epochs(0)
        found = (_inside([one], lambda each: isinstance(each, Reader)) for one in self.datasets)
        self._readers: list[tuple[int, Reader]] = [(at, each) for at, readers in enumerate(found) for each in readers]
        for (one, ours), (other, theirs) in combinations(self._readers, 2):
            _check_labels(ours, theirs, f"datasets[{one}] and datasets[{other}]")

    @property
    def labels(self) -> dict[str, int]:
        """Each label's number, over all the datasets."""
        found = {name: number for _, reader in self._readers for name, number in reader.labels.items()}
        return dict(sorted(found.items(), key=lambda pair: pair[1]))

    @property
    def num_classes(self) -> int:
        return max((reader.num_classes for _, reader in self._readers), default=0)

    @property
    def failures(self) -> dict[str, str]:
        """Those of all the datasets."""
        return {name: reason for _, reader in self._readers for name, reason in reader.failures.items()}

    def set_epoch(self, epoch: int) -> None:
        """Choose which items the passes to come have, and pass the epoch on. Without it, each pass is a new one."""
        self._epochs.set(epoch)
        for dataset in _inside(self.datasets, lambda each: hasattr(each, "set_epoch")):
            dataset.set_epoch(epoch)

    def begin_pass(self, epoch: int | None) -> None:
        """`loader` says that a pass begins, and which epoch its sampler is in, if that has one."""
        last = self._passes.get()
        self._passes.set(epoch if epoch is not None else 0 if last is None else last + 1)

    def _epoch(self, slot: int) -> int:
        """Another loader's passes are counted slot by slot, which a pass that is broken off leaves uneven."""
        is_told = self._epochs.get() is None and calling_dataset() is self and hasattr(calling_collate(), "source")
        return told if is_told and (told := self._passes.get()) is not None else self._epochs.of_item(slot)

    def __len__(self) -> int:
        return sum(self.counts)

    def _place(self, slot: int) -> tuple[int, int]:
        """Return a slot's dataset, and its number among that one's slots. Each one's are spread over the epoch."""
        left = len(self)
        for at, count in enumerate(self.counts):
            if (slot + 1) * count // left > (before := slot * count // left):
                return at, before
            slot, left = slot - before, left - count
        raise AssertionError("the last dataset with a share has all the slots that are left")

    def _pick(self, index: SupportsIndex) -> tuple[Any, int, int]:
        """Return a slot's dataset, its item there, and how many times that dataset has been gone through before."""
        at, number, laps = self._picked(slot := position(index, len(self)), self._epoch(slot))
        return self.datasets[at], number, laps

    def places(self) -> NDArray[np.int64]:
        """Return each slot's item in `loader`'s present pass, by its number in all the datasets end to end."""
        epoch = next((each for each in (self._epochs.get(), self._passes.get()) if each is not None), 0)
        firsts, picks = [0, *accumulate(self._sizes)], (self._picked(slot, epoch) for slot in range(len(self)))
        return np.fromiter((firsts[at] + number for at, number, _ in picks), np.int64)

    @property
    def has_weights(self) -> bool:
        """Otherwise every epoch has each item once, at the same number."""
        return self.counts != self._sizes

    def _picked(self, slot: int, epoch: int) -> tuple[int, int, int]:
        at, own = self._place(slot)
        count, size = self.counts[at], self._sizes[at]
        laps, turn = divmod(epoch * count + own, size)
        # If each lap began alike, a run that sees only every other epoch might get the same items for good.
        start = spread_start(laps, size) if count % size else 0
        return at, (start + turn * self._steps[at]) % size, laps

    def __getitem__(self, index: SupportsIndex) -> Any:
        dataset, number, laps = self._pick(index)
        if isinstance(dataset, Dataset) and type(dataset).__getitem__ is Dataset.__getitem__:
            return dataset.in_epoch(number, laps)  # An item that comes twice in an epoch is augmented differently.
        return dataset[number]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def sample(self, index: SupportsIndex, generator: np.random.Generator) -> Any:
        """Return the item of the slot's dataset that `generator` chooses. Grain's `random_map` takes this method."""
        at, _ = self._place(position(index, len(self)))
        dataset, number = self.datasets[at], int(generator.integers(self._sizes[at]))
        return dataset.sample(number, generator) if hasattr(dataset, "sample") else dataset[number]

    @property
    def __getitems__(self) -> Callable[[Sequence[SupportsIndex]], list[Draft]] | None:
        """PyTorch asks for this. Only `loader` is given drafts, and any other fetches its items one by one."""
        if self.has_weights and hasattr(outer := calling_dataset(), "indices") and _has(outer, self):
            raise UsageError(
                "A Mix has other items at the same numbers in each epoch, so the parts that Subset or random_split "
                "make of it would share items. Split the datasets first and mix the parts, or give Mix a length."
            )
        return self.drafts if getattr(calling_collate(), "source", None) is self else None

    def drafts(self, indices: Sequence[SupportsIndex]) -> list[Draft]:
        picks, found = list(map(self._pick, indices)), {}
        for dataset in {id(each): each for each, _, _ in picks}.values():
            found[id(dataset)] = iter(dataset.drafts([number for each, number, _ in picks if each is dataset]))
        return [next(found[id(dataset)]) for dataset, _, _ in picks]

    def __repr__(self) -> str:
        return f"Mix({self.datasets!r}, {self.counts!r})"


def _checked_datasets(given: Any) -> list[Any]:
    if isinstance(given, Reader | Mix | Mapping) or not isinstance(given, Iterable) or not (datasets := list(given)):
        raise UsageError("Mix takes a list of one or more datasets.")
    for at, dataset in enumerate(datasets):
        is_stream = any(kind.__name__ == "IterableDataset" for kind in type(dataset).__mro__)
        if (
            is_stream
            or isinstance(dataset, str)
            or not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__"))
        ):
            raise UsageError(
                f"Mix takes datasets whose items have numbers, such as Dataset and ClipDataset, and datasets[{at}] "
                f"is a {type(dataset).__name__}. For tf.data, use tf.data.Dataset.sample_from_datasets."
            )
    return datasets


def _checked_weights(given: Any, sizes: list[int]) -> list[Fraction]:
    try:
        weights = [] if isinstance(given, Mapping | Set | str) else [Fraction(float(weight)) for weight in given]
    except (TypeError, ValueError, OverflowError):
        weights = []
    if len(weights) != len(sizes) or min(weights) < 0 or not any(weights):
        raise UsageError(
            f"weights must be {counted(len(sizes), 'number')}, one for each dataset, of which none is below 0 and "
            f"one at least is above, not {given!r}."
        )
    if empty := [at for at, size in enumerate(sizes) if weights[at] and not size]:
        raise UsageError(f"datasets[{empty[0]}] has no items, so it can't have a share.")
    return weights


def _dealt(length: int, weights: list[Fraction]) -> list[int]:
    """Deal the items of an epoch out by the largest remainder. Each weight above 0 gets at least one."""
    if length < sum(map(bool, weights)):
        raise UsageError(f"A length of {length} leaves no room for an item of each dataset.")
    due = [length * weight / sum(weights) for weight in weights]
    counts = [max(math.floor(each), int(each > 0)) for each in due]
    while excess := sum(counts) - length:
        movable = (at for at, count in enumerate(counts) if count > (excess > 0))
        at = (max if excess > 0 else min)(movable, key=lambda at: counts[at] - due[at])
        counts[at] -= 1 if excess > 0 else -1
    return counts


def _inside(datasets: Iterable[Any], is_wanted: Callable[[Any], bool]) -> Iterator[Any]:
    """Look through PyTorch's Subset and ConcatDataset, another Mix, and wrappers that name their datasets alike."""
    for dataset in datasets:
        if is_wanted(dataset):
            yield dataset
        elif isinstance(inner := getattr(dataset, "datasets", None), list | tuple):
            yield from _inside(inner, is_wanted)
        elif hasattr(dataset, "dataset"):
            yield from _inside([dataset.dataset], is_wanted)


def _has(outer: Any, mix: Mix) -> bool:
    return next(_inside([outer], lambda each: each is mix), None) is mix


def _check_labels(one: Reader, other: Reader, names: str) -> None:
    makers = one._items.maker, other._items.maker
    if not all(maker.gives_label_numbers for maker in makers):
        return
    advice = "Give both the same label_map, or pass labels= to from_list."
    if problem := clash(one.labels, other.labels):
        raise UsageError(f"The label numbers of {names} disagree: {problem}. {advice}")
    if all(maker.targets.one_hot for maker in makers) and one.num_classes != other.num_classes:
        raise UsageError(f"With one_hot, {names} have labels of {one.num_classes} and {other.num_classes}. {advice}")
