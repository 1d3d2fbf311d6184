"""Makes batches of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad
from torch.utils.data import default_collate

from clipshard.readers.batch_memory import BatchMemory
from clipshard.readers.items.batches import Draft, Item, batch_of, check_keys, check_padding
from clipshard.readers.items.padding import fill_of, is_listed, stacked
from clipshard.readers.loading import is_called_by_a_workers_loop
from clipshard.readers.pytorch.parcels import Parcel, is_plain

Stack = Callable[[list[Any]], Any]


def tensors_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: tensors_of(each) for key, each in value.items()}
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def collate(items: Sequence[Item]) -> Item:
    """A loader's `collate_fn` that pads sound, features, label lists, captions and annotations to the longest."""
    return _items_batch(items, default_collate)


def _items_batch(items: Sequence[Item], stack: Stack) -> Item:
    check_keys(items)
    return {key: _batch(key, [item[key] for item in items], stack) for key in items[0]}


def _batch(key: str, values: list[Any], stack: Stack, is_column: bool = False) -> Any:
    if is_listed(key, values[0]):
        return values
    if isinstance(values[0], dict):
        return {column: _batch(key, [table[column] for table in values], stack, True) for column in values[0]}
    if isinstance(values[0], list) and _is_text(values):
        return stacked(key, values)
    if isinstance(values[0], np.ndarray) and values[0].dtype.kind in "biufc":
        values = [torch.as_tensor(value, device="cpu") for value in values]
    shapes = {tuple(value.shape) for value in values if isinstance(value, torch.Tensor)}
    if len(shapes) > 1:
        if not is_column:
            check_padding(key, shapes)
        longest, fill = np.max(list(shapes), axis=0), fill_of(key, not values[0].is_floating_point(), is_column)
        # `pad` takes what comes before and after on each axis, from the last axis back.
        gaps = [[side for gap in (longest - value.shape)[::-1].tolist() for side in (0, gap)] for value in values]
        values = [pad(value, gap, value=fill) for value, gap in zip(values, gaps, strict=True)]
    return stack(values)


def _is_text(value: Any) -> bool:
    return all(map(_is_text, value)) if isinstance(value, list) else isinstance(value, str)


class Collator:
    """The `collate_fn` of `loader`. All that makes that fast is in here, since trainers build a loader anew."""

    def __init__(
        self, users_own: Callable[[Any], Any] | None = None, pads: bool = False, source: object = None
    ) -> None:
        self._pads, self.source = pads, source
        """`source` is the dataset that is to give drafts of its items, or None."""
        self.users_own, self._memory = users_own, BatchMemory()

    def __call__(self, items: Sequence[Any]) -> Any:
        if self.users_own:
            batch = self.users_own(items)
        elif isinstance(items[0], Draft):
            batch = tensors_of(batch_of(items, self._memory.empty))
        else:
            batch = (
                _items_batch(items, self._stack) if self._pads and type(items[0]) is dict else self._stack(list(items))
            )
        return Parcel(batch, self._memory) if is_called_by_a_workers_loop(self) else batch

    def _stack(self, values: list[Any]) -> Any:
        """Return what `default_collate` does, which in a worker would take fresh shared memory."""
        first = values[0]
        if type(first) in (tuple, list) and all(len(value) == len(first) for value in values):
            return [self._stack(list(column)) for column in zip(*values, strict=True)]
        if type(first) is dict:
            return {key: self._stack([value[key] for value in values]) for key in first}
        if isinstance(first, np.ndarray) and first.dtype.kind in "biufc":
            first, *_ = values = [torch.as_tensor(value, device="cpu") for value in values]
        if not all(is_plain(value) and value.dtype == first.dtype and value.shape == first.shape for value in values):
            return default_collate(values)
        if not first.nbytes:
            return torch.stack(values)
        buffer = self._memory.empty((len(values) * first.nbytes,), np.dtype(np.uint8))
        return torch.stack(values, out=torch.from_numpy(buffer).view(first.dtype).view(len(values), *first.shape))


def takes_drafts(collate_fn: object, dataset: object) -> bool:
    return isinstance(collate_fn, Collator) and collate_fn.source is dataset


def leaves_text(collate_fn: object) -> bool:
    """Tell whether a `collate_fn` is known to leave an item's text as text."""
    if isinstance(collate_fn, Collator):
        return collate_fn.users_own is None or leaves_text(collate_fn.users_own)
    return collate_fn in (collate, default_collate, torch.utils.data.default_convert)
