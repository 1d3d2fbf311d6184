"""Finds out which loader and which trainer a dataset is being read by.

PyTorch tells a dataset nothing of its loader, Accelerate shares the records out a second time without saying so, and
Lightning keeps the epoch to itself. What they don't tell is read off the call stack. A forked worker inherits the
stack, and a spawned one gets the answer in its pickle. Nothing here imports any of them.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

_ACCELERATE = "accelerate.data_loader"
_LOADERS = ("torch.utils.data.dataloader", "torchdata.stateful_dataloader", _ACCELERATE)
_FETCHERS = ("torch.utils.data._utils.fetch",)
_LIGHTNING = tuple(
    f"{package}.loops.{loop}"
    for package in ("lightning.pytorch", "pytorch_lightning")
    for loop in ("fit_loop", "training_epoch_loop", "evaluation_loop", "prediction_loop")
)


@dataclass(frozen=True)
class Loading:
    """The defaults stand for no loader."""

    batch_size: int = 1
    """How many items in a row make one batch, or one round of the batches that Accelerate deals to the ranks."""
    drop_last: bool = False
    is_shared_out: bool = False
    """Whether Accelerate takes all the records, and gives each rank its share."""
    needs_tensors: bool = False
    """Whether Accelerate sends the items' values from one rank to the others as they are."""
    training_epoch: int | None = None
    """The epoch that Lightning is training."""
    takes_drafts: bool = False
    """Whether the loader itself decodes the frames, into their batch."""

    @classmethod
    def find(cls, leaves_text: Callable[[Any], bool], takes_drafts: Callable[[Any], bool]) -> "Loading | None":
        """Return None if no loader is calling. The two functions are asked about its `collate_fn`."""
        from torch.utils.data import DataLoader

        loaders = [each for each in _callers(_LOADERS) if isinstance(each, DataLoader)]
        if not loaders:
            return None
        loader, loop = loaders[0], next(_callers(_LIGHTNING), None)
        # Accelerate's loaders answer for the plain one that they wrap, `__class__` included.
        prepared = next((each for each in loaders if type(each).__module__ == _ACCELERATE), None)
        dealt_to = getattr(loader.dataset, "num_processes", 1) if prepared is not None else 1
        is_training = type(loop).__module__.endswith(("fit_loop", "training_epoch_loop"))
        return cls(
            batch_size=(loader.batch_size or 1) * dealt_to,
            drop_last=loader.drop_last,
            is_shared_out=prepared is not None,
            needs_tensors=type(prepared).__name__ == "DataLoaderDispatcher" and leaves_text(loader.collate_fn),
            takes_drafts=takes_drafts(loader.collate_fn),
            training_epoch=_epoch_of(loop.trainer) if loop is not None and is_training else None,
        )

    def batches(self, items: int) -> int:
        return items // self.batch_size if self.drop_last else -(-items // self.batch_size)


def _epoch_of(trainer: Any) -> int:
    """After a checkpoint from an epoch's end, Lightning starts the loader before it counts that epoch as done."""
    return int(trainer.fit_loop.epoch_progress.current.ready if trainer.is_last_batch else trainer.current_epoch)


def is_called_by_accelerate() -> bool:
    return any(_frames((_ACCELERATE,)))


def is_called_by_a_loader() -> bool:
    """Tell whether PyTorch's loader is fetching an item, in a worker or not."""
    return "torch" in sys.modules and any(_frames(_FETCHERS))


def calling_collate() -> object:
    """Return the `collate_fn` of the loader that is fetching a batch, or None."""
    return getattr(next(_callers(_FETCHERS), None), "collate_fn", None)


def calling_dataset() -> object:
    """Return the dataset of the loader that is fetching a batch, or None."""
    return getattr(next(_callers(_FETCHERS), None), "dataset", None)


def is_called_by_a_workers_loop(collate_fn: object) -> bool:
    """Tell whether what a `collate_fn` returns goes straight into the queue to the training process."""
    caller = getattr(next(_frames(_FETCHERS), None), "f_back", None)
    return caller is not None and caller.f_code.co_name == "_worker_loop" and calling_collate() is collate_fn


def process_group() -> tuple[int, int] | None:
    """Return the rank and the world size of `torch.distributed`, if it is in use."""
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return None


def _frames(modules: tuple[str, ...]) -> Iterator[FrameType]:
    """Yield the frames of the callers in these modules, the nearest first."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith(modules):
            yield frame
        frame = frame.f_back


def _callers(modules: tuple[str, ...]) -> Iterator[Any]:
    return (frame.f_locals["self"] for frame in _frames(modules) if frame.f_code.co_varnames[:1] == ("self",))
