"""`loader`."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler, Subset

from clipshard.errors import UsageError
from clipshard.readers.pytorch.clips import ClipDataset
from clipshard.readers.pytorch.collating import Collator, collate
from clipshard.readers.pytorch.stream import ClipStream


def loader(dataset: Any, batch_size: int | None = 1, **arguments: Any) -> DataLoader[Any]:
    """Return a DataLoader, with any of its arguments, that pads as `collate` does and draws afresh in each epoch.

    It decodes frames straight into their batch, whose memory it uses again once no tensor is left on it.
    """
    if isinstance(dataset, ClipStream) and arguments.pop("shuffle", None) and not dataset.shuffles:
        raise UsageError("A ClipStream chooses its own order. Give shuffle=True to it, and not only to the loader.")
    users_own = arguments.pop("collate_fn", None)
    if batch_size is None and arguments.get("batch_sampler") is None:
        return _Loader(dataset, None, collate_fn=users_own, **arguments)
    users_own = None if users_own is collate else users_own
    collator = Collator(None if users_own else _source_of_drafts(dataset), users_own)
    if collator.source is not None and arguments.get("num_workers"):
        for module in ("av", "cv2"):  # Each worker would otherwise import them, in each epoch.
            import_module(module)
    return _Loader(dataset, 1 if batch_size is None else batch_size, collate_fn=collator, **arguments)


def _source_of_drafts(dataset: Any) -> ClipDataset | ClipStream | None:
    """Return the reader whose items go to the collator through no code of the user's, unless it has a transform."""
    while type(dataset) is Subset:
        dataset = dataset.dataset
    is_untouched = (isinstance(dataset, ClipDataset) and type(dataset).__getitem__ is ClipDataset.__getitem__) or (
        isinstance(dataset, ClipStream) and type(dataset).__iter__ is ClipStream.__iter__
    )
    return dataset if is_untouched else None


class _Loader(DataLoader[Any]):
    def __iter__(self) -> Any:
        sampler = getattr(self.batch_sampler, "sampler", self.sampler)
        batches = super().__iter__()
        return _then_next_epoch(batches, sampler) if isinstance(sampler, DistributedSampler) else batches


def _then_next_epoch(batches: Iterator[Any], sampler: DistributedSampler[Any]) -> Iterator[Any]:
    """Only a whole pass counts, so that one rank's look at a batch does not part its order from the others'."""
    yield from batches
    sampler.set_epoch(sampler.epoch + 1)
