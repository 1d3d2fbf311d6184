"""A split's records by number, as tensors."""

import os
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, Unpack

import torch
from torch.utils.data import Dataset

from clipshard.readers.arguments import position
from clipshard.readers.loading import calling_collate
from clipshard.readers.pytorch.collating import takes_drafts, tensors_of
from clipshard.readers.shards.batches import Draft, Item
from clipshard.readers.shards.items import Items, Reader
from clipshard.readers.shards.options import Draw, ItemArguments

Transform = Callable[[Item], Any] | None


def as_tensors(item: Item, transform: Transform) -> Any:
    return tensors_of(item) if transform is None else transform(tensors_of(item))


class ClipDataset(Reader, Dataset[Any]):
    """A map-style dataset of the items of `clipshard.Dataset`, as tensors. It takes that class's arguments.

    Random choices come from PyTorch's generator, so it takes no seed. `transform` gets each item.
    """

    def __init__(
        self,
        output_path: str | os.PathLike[str],
        split: str,
        *,
        transform: Transform = None,
        **options: Unpack[ItemArguments],
    ) -> None:
        self._items, self._transform = Items(output_path, split, options), transform

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: SupportsIndex) -> Any:
        number = position(index, len(self))
        return as_tensors(self._items.read(number, self._draw()), self._transform)

    @property
    def __getitems__(self) -> Callable[[Sequence[SupportsIndex]], list[Draft]] | None:
        """PyTorch asks for this. Only `loader` is given drafts, and any other fetches its items one by one."""
        return self._drafts if self._transform is None and takes_drafts(calling_collate(), self) else None

    def _drafts(self, indices: Sequence[SupportsIndex]) -> list[Draft]:
        length = len(self)
        return self._items.drafts([position(index, length) for index in indices], [self._draw() for _ in indices])

    def _draw(self) -> Draw | None:
        is_random = self._items.options.is_random
        return Draw(*torch.rand(3, device="cpu", dtype=torch.float64).tolist()) if is_random else None
