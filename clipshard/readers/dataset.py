"""Random access to a split or a list, with NumPy alone."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal, Self, SupportsIndex, Unpack

import numpy as np

from clipshard.readers.arguments import checked_seed, position
from clipshard.readers.epochs import Epochs
from clipshard.readers.items.batches import Item
from clipshard.readers.items.options import Draw, ItemArguments
from clipshard.readers.items.source import Items, Reader
from clipshard.readers.shards.items import ShardItems

if TYPE_CHECKING:
    from clipshard.readers.lists.rows import ListPath
    from clipshard.settings.config import Config


class Dataset(Reader):
    """A split's records in shard order, as dicts of NumPy values and text.

    An item has `id`, `frames`, `timestamps`, `audio`, `label`, `caption` and each feature, or else the `keys` that
    you name. `num_frames`, `stride` or `fps`, `sampling` and `pad` choose its frames; `crop`, `scale`, `flip` and
    `normalize` its pixels; and `views` gives several of each for testing. `one_hot` makes the label a vector, and
    `each` an item of each caption or conversation. `augment` places the frames and the crop at random, by `seed`, the
    epoch and the item's number.

    It can be pickled, forked and shared by threads. A damaged record raises DatasetError.
    """

    def __init__(
        self, output_path: str | os.PathLike[str], split: str, *, seed: int = 0, **options: Unpack[ItemArguments]
    ) -> None:
        self._start(checked_seed(seed), ShardItems(output_path, split, options))

    @classmethod
    def from_list(
        cls,
        csv_path: "ListPath",
        config: "Config" = None,
        on_error: Literal["raise", "replace"] = "raise",
        *,
        labels: Mapping[str, int] | None = None,
        seed: int = 0,
        **options: Unpack[ItemArguments],
    ) -> Self:
        """Return the items that a lossless build of a list would give, with no build: each is decoded as it is read.

        `config` has the build's settings. A bad row raises VideoError, or with `on_error="replace"` is reported once,
        and another row stands in for it. `labels` fixes the label numbers, as in `labels=train.labels`.
        """
        from clipshard.readers.lists.items import ListItems

        dataset = cls.__new__(cls)
        dataset._start(checked_seed(seed), ListItems(csv_path, config, on_error, labels, options))
        return dataset

    def _start(self, seed: int, items: Items) -> None:
        self._seed, self._items, self._epochs = seed, items, Epochs(len(items) if items.options.is_random else 0)

    def set_epoch(self, epoch: int) -> None:
        """Give each record a new random window and crop, in a loader's persistent workers too."""
        self._epochs.set(epoch)

    def sample(self, index: SupportsIndex, generator: np.random.Generator) -> Item:
        """Return an item whose random choices come from `generator`. Grain's `random_map` takes this method."""
        return self._items.read(position(index, len(self)), Draw(*generator.random(3)))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: SupportsIndex) -> Item:
        number = position(index, len(self))
        return self.in_epoch(number, self._epochs.of_item(number) if self._items.options.is_random else 0)

    def in_epoch(self, number: int, epoch: int) -> Item:
        if not self._items.options.is_random:
            return self._items.read(number, None)
        return self.sample(number, np.random.default_rng([self._seed, epoch, number]))

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))
