"""A split's records, or a list's rows, by number, as tensors."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsIndex, Unpack

import torch
from torch.utils.data import Dataset

from clipshard.readers.arguments import position
from clipshard.readers.items.batches import Draft, Item
from clipshard.readers.items.options import Draw, ItemArguments
from clipshard.readers.items.source import Reader
from clipshard.readers.loading import calling_collate
from clipshard.readers.pytorch.collating import takes_drafts, tensors_of
from clipshard.readers.shards.items import ShardItems

if TYPE_CHECKING:
    from clipshard.readers.lists.rows import ListPath
    from clipshard.settings.config import Config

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
        self._items, self._transform = ShardItems(output_path, split, options), transform

    @classmethod
    def from_list(
        cls,
        csv_path: "ListPath",
        config: "Config" = None,
        on_error: Literal["raise", "replace"] = "raise",
        *,
        labels: Mapping[str, int] | None = None,
        transform: Transform = None,
        **options: Unpack[ItemArguments],
    ) -> Self:
        """Return the items of `clipshard.Dataset.from_list`, as tensors. It takes that method's arguments."""
        from clipshard.readers.lists.items import ListItems

        dataset = cls.__new__(cls)
        dataset._items, dataset._transform = ListItems(csv_path, config, on_error, labels, options), transform
        return dataset

    @property
    def gives_drafts(self) -> bool:
        """Whether its items go through no code of the user's."""
        return self._transform is None and type(self).__getitem__ is ClipDataset.__getitem__

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: SupportsIndex) -> Any:
        number = position(index, len(self))
        return as_tensors(self._items.read(number, self._draw()), self._transform)

    @property
    def __getitems__(self) -> Callable[[Sequence[SupportsIndex]], list[Draft]] | None:
        """PyTorch asks for this. Only `loader` is given drafts, and any other fetches its items one by one."""
        return self.drafts if takes_drafts(calling_collate(), self) else None

    def drafts(self, indices: Sequence[SupportsIndex]) -> list[Draft]:
        length = len(self)
        return self._items.drafts([position(index, length) for index in indices], [self._draw() for _ in indices])

    def _draw(self) -> Draw | None:
        is_random = self._items.options.is_random
        return Draw(*torch.rand(3, device="cpu", dtype=torch.float64).tolist()) if is_random else None
