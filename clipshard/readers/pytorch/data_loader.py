"""`loader`."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset, default_convert

from clipshard.errors import UsageError, log
from clipshard.readers.items.source import Reader
from clipshard.readers.mix import Mix
from clipshard.readers.pytorch.clips import ClipDataset
from clipshard.readers.pytorch.collating import Collator, collate
from clipshard.readers.pytorch.shape_batches import ShapeBatches, StreamBatches, possible_shapes, shapes_matter
from clipshard.readers.pytorch.stream import ClipStream
from clipshard.text import counted


def loader(dataset: Any, batch_size: int | None = 1, **arguments: Any) -> DataLoader[Any]:
    """Return a DataLoader, with any of its arguments, that pads a reader's items and draws afresh in each epoch.

    If frames differ in shape, each batch has one shape. It decodes frames straight into their batch, whose memory it
    uses again once no tensor is left on it.
    """
    if isinstance(dataset, ClipStream) and arguments.pop("shuffle", None) and not dataset.shuffles:
        raise UsageError("A ClipStream chooses its own order. Give shuffle=True to it, and not only to the loader.")
    users_own = arguments.pop("collate_fn", None)
    if batch_size is None and arguments.get("batch_sampler") is None:
        return _Loader(dataset, None, collate_fn=Collator(users_own or default_convert), **arguments)
    if users_own is collate or (users_own is None and _is_of_records(dataset)):
        collator = Collator(pads=True, source=_source_of_drafts(dataset))
    else:
        collator = Collator(users_own)
    if collator.source is not None and arguments.get("num_workers"):
        for module in ("av", "cv2"):  # Each worker would otherwise import them, in each epoch.
            import_module(module)
    made = _Loader(dataset, 1 if batch_size is None else batch_size, collate_fn=collator, **arguments)
    if (size := made.batch_size or 1) == 1 or not shapes_matter(dataset, users_own not in (None, collate)):
        return made
    if not _has_several_shapes(dataset, size if made.drop_last else 1):
        return made
    if isinstance(dataset, ClipStream):
        batches = StreamBatches(dataset, size, arguments.pop("drop_last", False))
        return _Loader(batches, None, collate_fn=collator, **arguments)
    # To pass it as an argument would hide the sampler, on which users call `set_epoch` and which Lightning looks at.
    vars(made)["batch_sampler"] = ShapeBatches(made.sampler, size, made.drop_last, dataset)
    return made


def _has_several_shapes(dataset: Any, fewest: int) -> bool:
    """Also warn of the shapes that have fewer items than a batch must."""
    if (shapes := possible_shapes(dataset)) is None or not shapes.strides[0]:
        return False
    counts = np.unique(shapes, return_counts=True)[1]
    if len(counts) > 1 and (lost := int(counts[counts < fewest].sum())):
        log.warning("With drop_last, %s will never come: too few others have their shape.", counted(lost, "item"))
    return len(counts) > 1


def _is_of_records(dataset: Any) -> bool:
    """Only a reader's keys have a known padding. In another dataset's, 0 may be a class or a token."""
    if isinstance(dataset, ConcatDataset | Mix):
        return all(map(_is_of_records, dataset.datasets))
    return _is_of_records(dataset.dataset) if isinstance(dataset, Subset) else isinstance(dataset, Reader)


def _source_of_drafts(dataset: Any) -> object:
    """Return the dataset whose items go to the collator through no code of the user's, unless a stream's transform."""
    while type(dataset) is Subset:
        dataset = dataset.dataset
    is_stream = isinstance(dataset, ClipStream) and type(dataset).__iter__ is ClipStream.__iter__
    return dataset if is_stream or _gives_drafts(dataset) else None


def _gives_drafts(dataset: Any) -> bool:
    if type(dataset) is Mix:
        return all(map(_gives_drafts, dataset.datasets))
    return isinstance(dataset, ClipDataset) and dataset.gives_drafts


class _Loader(DataLoader[Any]):
    _own_epoch: int | None = 0
    """The epoch at which it left its DistributedSampler, or None once somebody else has set one."""

    def __iter__(self) -> Any:
        sampler = getattr(self.batch_sampler, "sampler", self.sampler)
        if isinstance(self.dataset, Mix):
            self.dataset.begin_pass(sampler.epoch if isinstance(sampler, DistributedSampler) else None)
        if not isinstance(sampler, DistributedSampler) or sampler.epoch != self._own_epoch:
            self._own_epoch = None
            return super().__iter__()

        def move_on() -> None:
            if sampler.epoch == self._own_epoch:
                self._own_epoch = sampler.epoch + 1
                sampler.set_epoch(self._own_epoch)

        return _Pass(super().__iter__(), len(self), move_on)


class _Pass(Iterator[Any]):
    """Only a whole pass counts, so that one rank's look at a batch does not part its order from the others'."""

    def __init__(self, batches: Iterator[Any], length: int, at_last_batch: Callable[[], None]) -> None:
        self._batches, self._length, self._given, self._at_last_batch = batches, length, 0, at_last_batch

    def __len__(self) -> int:
        return self._length

    def __next__(self) -> Any:
        batch, self._given = next(self._batches), self._given + 1
        if self._given == self._length:
            self._at_last_batch()
        return batch
