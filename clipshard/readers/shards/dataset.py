"""Random access to a split, with NumPy alone."""

import os
from collections.abc import Iterator
from typing import SupportsIndex, Unpack

import numpy as np

from clipshard.readers.arguments import checked_seed, position
from clipshard.readers.epochs import Epochs
from clipshard.readers.shards.batches import Item
from clipshard.readers.shards.items import Items, Reader
from clipshard.readers.shards.options import Draw, ItemArguments


class Dataset(Reader):
    """A split's records in shard order, as dicts of NumPy values and text.

    An item has `id`, `frames`, `timestamps`, `audio`, `label`, `caption` and each feature, or else the `keys` that
    you name. `num_frames`, `stride`, `sampling` and `pad` choose its frames; `crop`, `scale`, `flip` and `normalize`
    its pixels; and `views` gives several of each for testing. `one_hot` makes the label a vector. `augment` places
    the frames and the crop at random, by `seed`, the epoch and the record's number.

    It can be pickled, forked and shared by threads. A damaged record raises DatasetError.
    """

    def __init__(
        self, output_path: str | os.PathLike[str], split: str, *, seed: int = 0, **options: Unpack[ItemArguments]
    ) -> None:
        self._seed, self._items = checked_seed(seed), Items(output_path, split, options)
        self._epochs = Epochs(len(self._items) if self._items.options.is_random else 0)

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
        if not self._items.options.is_random:
            return self._items.read(number, None)
        return self.sample(number, np.random.default_rng([self._seed, self._epochs.of_item(number), number]))

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))
