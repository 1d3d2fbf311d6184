"""Makes batches of items, and decodes their frames straight into them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import UsageError
from clipshard.readers.items.padding import is_listed, may_be_padded, stacked
from clipshard.records.record_format import owned
from clipshard.storage.threads import REQUESTS, threaded_map
from clipshard.text import some

Item = dict[str, Any]
Allocate = Callable[[tuple[int, ...], np.dtype[Any]], NDArray[Any]]
"""Like `np.empty`."""


@dataclass(frozen=True)
class Undecoded:
    """Stands for an array in a draft of an item, until it is known where the array is to go."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fill: Callable[[NDArray[Any]], None]
    """Takes a contiguous array of that shape and type."""
    is_remote: bool
    """Whether that may wait for a bucket."""


class Draft(dict[str, Any]):
    """An item whose values may be Undecoded, or read-only views of its record."""

    __slots__ = ()


def finished(draft: Draft) -> Item:
    return {key: _decoded(value) if type(value) is Undecoded else owned(value) for key, value in draft.items()}


def _decoded(value: Undecoded) -> NDArray[Any]:
    value.fill(array := np.empty(value.shape, value.dtype))
    return array


def batch_of(drafts: Sequence[Draft], allocate: Allocate, cores: int = 1) -> Item:
    check_keys(drafts)
    return {key: _batch(key, [draft[key] for draft in drafts], allocate, cores) for key in drafts[0]}


def _batch(key: str, values: list[Any], allocate: Allocate, cores: int) -> Any:
    first = values[0]
    if isinstance(first, str) or is_listed(key, first):
        return values
    if not isinstance(first, np.ndarray | Undecoded):
        return stacked(key, values)
    if len(shapes := {value.shape for value in values}) > 1:
        check_padding(key, shapes)
        return stacked(key, values)
    batch = allocate((len(values), *first.shape), first.dtype)
    if isinstance(first, Undecoded):
        threads = min(cores + REQUESTS * first.is_remote, len(values))
        deque(threaded_map(lambda at: values[at].fill(batch[at]), range(len(values)), threads), maxlen=0)
    else:
        for number, value in enumerate(values):
            batch[number] = value
    return batch


def check_keys(items: Sequence[Item]) -> None:
    """Refuse a batch whose items come from datasets with different keys."""
    keys = items[0].keys()
    if odd := next((item.keys() ^ keys for item in items if item.keys() != keys), None):
        raise UsageError(f"Only some of a batch's items have {some(sorted(odd))}. Give their datasets the same keys.")


def check_padding(key: str, shapes: set[tuple[int, ...]]) -> None:
    """Refuse a batch whose values differ in shape, unless they are of a kind that is padded."""
    if len(set(map(len, shapes))) > 1:
        advice = "Set one_hot on all their datasets, or leave it out of keys" if key == "label" else "Read them alike"
        raise UsageError(f"A batch has {key} of {min(shapes, key=len)} and of {max(shapes, key=len)}. {advice}.")
    if not may_be_padded(key, len(least := min(shapes))):
        raise UsageError(f"A batch has {key} of {least} and of {max(shapes)}. Set num_frames and crop.")
