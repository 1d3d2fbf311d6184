"""Stacks values of unlike shapes, by the one rule that views, `collate` and tf.data's batches follow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clipshard.records.rows import NO_NUMBER


def fill_of(key: str, is_integer: bool, is_column: bool = False) -> int:
    """Return what pads an item's key, or a column of its table. Where 0 is a label, a frame or a time, that is -1."""
    return NO_NUMBER if is_integer and (key == "label" or is_column) else 0


def is_listed(key: str, value: Any) -> bool:
    """Tell whether a batch has just the list of its items' values, which is what transformers' processors take."""
    return key in ("conversation", "conversations", "video_metadata") and isinstance(value, list | dict)


def may_be_padded(key: str, axes: int) -> bool:
    """Pictures are not padded to a batch's largest, since a model would take the padding for part of the video."""
    return key != "timestamps" and axes < 4


def stacked(key: str, values: Sequence[Any], is_column: bool = False) -> Any:
    """Stack arrays, lists of text, or tables of those, with each axis padded at its end to the longest."""
    if isinstance(values[0], dict):
        return {column: stacked(key, [table[column] for table in values], True) for column in values[0]}
    is_text = isinstance(values[0], list | str)
    arrays = [np.asarray(value, object if is_text else None) for value in values]
    fill = "" if is_text else fill_of(key, arrays[0].dtype.kind == "i", is_column)
    longest = [max(sides) for sides in zip(*(array.shape for array in arrays), strict=True)]
    result = np.full((len(arrays), *longest), fill, arrays[0].dtype)
    for number, array in enumerate(arrays):
        place: tuple[Any, ...] = (number, *map(slice, array.shape), ...)
        result[place] = array
    return result.tolist() if is_text else result
