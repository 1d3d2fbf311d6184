"""A split's records by number, as tensors."""

import os
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, Unpack

import numpy as np
import torch
from torch.nn.functional import pad
from torch.utils.data import Dataset, default_collate

from clipshard.errors import UsageError
from clipshard.readers.arguments import position
from clipshard.readers.shards.items import Item, Items, Reader
from clipshard.readers.shards.options import Draw, ItemArguments
from clipshard.readers.shards.padding import fill_of, may_be_padded, stacked

Transform = Callable[[Item], Any] | None


def _tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tensors(each) for key, each in value.items()}
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def as_tensors(item: Item, transform: Transform) -> Any:
    return _tensors(item) if transform is None else transform(_tensors(item))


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
        number, is_random = position(index, len(self)), self._items.options.is_random
        draw = Draw(*torch.rand(3, device="cpu", dtype=torch.float64).tolist()) if is_random else None
        return as_tensors(self._items.read(number, draw), self._transform)


def collate(items: Sequence[Item]) -> Item:
    """A loader's `collate_fn` that pads sound, features, label lists, captions and annotations to the longest."""
    return {key: _batch(key, [item[key] for item in items]) for key in items[0]}


def _batch(key: str, values: list[Any], is_column: bool = False) -> Any:
    if isinstance(values[0], dict):
        return {column: _batch(key, [table[column] for table in values], True) for column in values[0]}
    if isinstance(values[0], list) and _is_text(values):
        return stacked(key, values)
    shapes = sorted({tuple(value.shape) for value in values if isinstance(value, torch.Tensor)})
    if len(shapes) > 1:
        if not (is_column or may_be_padded(key, len(shapes[0]))):
            raise UsageError(f"A batch has {key} of {shapes[0]} and of {shapes[-1]}. Set num_frames and crop.")
        longest, fill = np.max(shapes, axis=0), fill_of(key, not values[0].is_floating_point(), is_column)
        # `pad` takes what comes before and after on each axis, from the last axis back.
        gaps = [[side for gap in (longest - value.shape)[::-1].tolist() for side in (0, gap)] for value in values]
        values = [pad(value, gap, value=fill) for value, gap in zip(values, gaps, strict=True)]
    return default_collate(values)


def _is_text(value: Any) -> bool:
    return all(map(_is_text, value)) if isinstance(value, list) else isinstance(value, str)
