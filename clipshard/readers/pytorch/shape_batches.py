"""What `loader` draws its batches from if a dataset's frames differ in shape."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import (
    BatchSampler,
    ConcatDataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
)

from clipshard.errors import UsageError
from clipshard.readers.dataset import Dataset
from clipshard.readers.items.shapes import Shapes, batches_by_shape, share_of_rank
from clipshard.readers.items.source import Reader
from clipshard.readers.loading import is_called_by_accelerate
from clipshard.readers.mix import Mix
from clipshard.readers.pytorch.clips import ClipDataset
from clipshard.readers.pytorch.stream import ClipStream


def shapes_matter(dataset: Any, has_own_collate: bool) -> bool:
    """A user's own code may make items alike. So beside it, only clips that were given buckets are kept apart."""
    readers = list(_readers(dataset))
    is_plain = not has_own_collate and all(map(_is_plain, readers))
    return is_plain or any(reader._items.maker.traits.has_buckets for reader in readers)


def _is_plain(reader: Reader) -> bool:
    return type(reader) in (Dataset, ClipDataset, ClipStream) and getattr(reader, "_transform", None) is None


def _readers(dataset: Any) -> Iterator[Reader]:
    if isinstance(dataset, Reader):
        yield dataset
    elif isinstance(dataset, Subset | ConcatDataset | Mix):
        for part in [dataset.dataset] if isinstance(dataset, Subset) else dataset.datasets:
            yield from _readers(part)


def possible_shapes(dataset: Any) -> Shapes | None:
    """Return the shapes of all items that a dataset may ever give, or None if its next epoch's can't be known."""
    if not isinstance(dataset, Mix):
        return _shapes_of(dataset)
    return _joined(dataset.datasets)


def _joined(datasets: Iterable[Any]) -> Shapes | None:
    parts = list(map(_shapes_of, datasets))
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if len(known) == len(parts) else None


def _shapes_of(dataset: Any, is_outermost: bool = False) -> Shapes | None:
    if isinstance(dataset, Reader):
        return dataset._items.shapes
    if isinstance(dataset, Subset):
        return None if (all_ := _shapes_of(dataset.dataset)) is None else all_[np.array(dataset.indices, np.int64)]
    if isinstance(dataset, ConcatDataset):
        return _joined(dataset.datasets)
    # Only the outermost dataset is told when a pass begins.
    if isinstance(dataset, Mix) and (is_outermost or not dataset.has_weights):
        return None if (all_ := _joined(dataset.datasets)) is None else all_[dataset.places()]
    return None


class ShapeBatches(BatchSampler):
    """Goes through a sampler's order, and gives a batch whenever enough items of one shape have come.

    The ranks of a DistributedSampler all make the whole epoch's batches, and take turns at them.
    """

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool, dataset: Any = None) -> None:
        """Lightning makes it anew around a sampler of its own, and may then leave `dataset` out."""
        self.sampler, self._size, self.drop_last = sampler, batch_size, drop_last
        self._dataset: Any = (
            getattr(sampler, "dataset", getattr(sampler, "data_source", None)) if dataset is None else dataset
        )
        if possible_shapes(self._dataset) is None:
            raise UsageError("The frames differ in shape, so with this sampler, call loader in train_dataloader().")

    @property
    def batch_size(self) -> int | None:  # type: ignore[override]
        """If it is told a size, Accelerate leaves out the batches that are smaller, or fills them with any shape."""
        return None if is_called_by_accelerate() else self._size

    def __iter__(self) -> Iterator[list[int]]:
        yield from self._batches(_whole_order(self.sampler))

    def __len__(self) -> int:
        """Any order of the same items gives as many. A sampler that draws with replacement is tried once."""
        sampler: Any = self.sampler
        is_shuffle = type(sampler) is RandomSampler and not sampler.replacement and len(sampler) == len(self._dataset)
        if not hasattr(sampler, "__len__"):
            raise TypeError("The sampler has no length.")
        if isinstance(own := getattr(sampler, "generator", None), torch.Generator):
            sampler = copy.copy(sampler)
            sampler.generator = torch.Generator(own.device).set_state(own.get_state())
        with torch.random.fork_rng(devices=[]):
            return len(list(self._batches(range(len(sampler)) if is_shuffle else _whole_order(sampler))))

    def _batches(self, order: Iterable[int]) -> Iterable[list[int]]:
        shapes, sampler = _shapes_of(self._dataset, is_outermost=True), self.sampler
        assert shapes is not None
        batches = batches_by_shape(order, shapes, self._size, self.drop_last)
        if not isinstance(sampler, DistributedSampler):
            return batches
        return share_of_rank(list(batches), sampler.rank, sampler.num_replicas, sampler.drop_last)


def _whole_order(sampler: Iterable[int]) -> Iterator[int]:
    if isinstance(sampler, DistributedSampler):
        sampler = copy.copy(sampler)
        sampler.rank, sampler.num_replicas = 0, 1
        sampler.num_samples = sampler.total_size = len(sampler.dataset)  # type: ignore[arg-type]
    return iter(sampler)


class StreamBatches(IterableDataset[list[Any]]):
    """A stream's items in lists of one shape, for a loader that does no batching of its own."""

    def __init__(self, stream: ClipStream, size: int, drop_last: bool) -> None:
        self.stream, self._batching = stream, (size, drop_last)

    def set_epoch(self, epoch: int) -> None:
        self.stream.set_epoch(epoch)

    def __len__(self) -> int:
        return self.stream.count_batches(*self._batching)

    def __iter__(self) -> Iterator[list[Any]]:
        return self.stream.batches(*self._batching)
