"""A short cut for items that have only features' arrays, an id, a label and a length.

Such an item is a few kilobytes, and parsing its record would take most of its time. Here each feature's part is
fetched and checked alone, by its place in the index, and its array is a view of those bytes.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Listed, part_checksum
from clipshard.dataset.split import Split
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.readers.items.sampling import selections
from clipshard.readers.items.targets import Targets
from clipshard.readers.items.views import Steps
from clipshard.records.array_type import ArrayType
from clipshard.records.fields import HEAD, Field
from clipshard.records.outline import LEAST_RECORD_BYTES
from clipshard.records.views import Selection

_MOST_LAYOUTS = 4096


class _Layout(NamedTuple):
    """Where an array lies in its part. It holds for every part of that length that has the same bytes before it."""

    before: bytes
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]


class ArrayReader:
    def __init__(self, split: Split, options: ItemOptions, steps: Steps, targets: Targets, keys: Collection[str]):
        self._split, self._options, self._steps, self._targets, self._keys = split, options, steps, targets, [*keys]
        fields = split.description.fields
        parts = sorted({field.part for field in fields} - {HEAD})
        self._places = 3 * len(parts)
        self._fields = [
            (each, 3 * parts.index(each.part)) for each in fields if each.name in keys and self._takes(each)
        ]
        self._layouts: dict[tuple[str, int], _Layout] = {}
        names = {field.name for field, _ in self._fields}
        self.can_serve = (
            bool(names)
            and not (options.views or options.fps)
            and set(keys) <= {*names, "id", "label", "length"}
            and (steps.are_frames or (steps.field is not None and steps.field.name in names))
        )

    def _takes(self, field: Field) -> bool:
        """Tell whether an item has the whole of a field, or the rows of its own selection."""
        if field.part == HEAD or type(field.type).follow is not ArrayType.follow:
            return False
        if field.runs_by != "time" or field == self._steps.field:
            return True
        return self._steps.are_frames and self._options.window_steps is None

    def serves(self, entry: Listed) -> bool:
        """A window of a large part is fetched by the record's outline instead."""
        places = entry.part_places
        return len(places) == self._places and (
            self._options.num_frames is None
            or all(places[at + 1] - places[at] < LEAST_RECORD_BYTES for _, at in self._fields)
        )

    def draft(self, entry: Listed, draw: Draw | None, record: memoryview | None) -> Draft:
        """`record` is the whole record if that has been fetched and checked."""
        values: dict[str, Any] = {"id": entry.id, "label": self._targets.encode(entry.label)}
        for field, at in self._fields:
            start, stop, checksum = entry.part_places[at : at + 3]
            if record is None:
                part = self._split.piece(entry, start, stop, part_checksum, checksum)
            else:
                part = record[start:stop]
            values[field.name] = self._array(entry, field, part)
        counted = self._steps.field
        (selection,) = selections(self._options, len(values[counted.name]) if counted else entry.facts.frames, draw)
        for field, _ in self._fields:
            array = values[field.name]
            if field.runs_by == "frame" or field.name == (counted and counted.name):
                array = _rows(array, selection)
            values[field.name] = array.astype(field.dtype, copy=False)
        if "length" in self._keys:
            values["length"] = np.array(selection.length, np.int64)
        return Draft({key: values[key] for key in self._keys})

    def _array(self, entry: Listed, field: Field, part: memoryview) -> NDArray[Any]:
        layout = self._layouts.get(key := (field.name, len(part)))
        if layout and part[: len(layout.before)] == layout.before:
            return np.ndarray(layout.shape, layout.dtype, part, len(layout.before), layout.strides)
        contents = self._split.format.read(part, entry.facts, self._split.where(entry), lazily=True)
        array: NDArray[Any] = contents.borrowed(replace(field, dtype="float32") if field.dtype == "float16" else field)
        offset = array.ctypes.data - np.frombuffer(part, np.uint8).ctypes.data
        if array.size and 0 <= offset < len(part) and len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[key] = _Layout(bytes(part[:offset]), array.shape, array.dtype, array.strides)
        return array


def _rows(array: NDArray[Any], selection: Selection) -> NDArray[Any]:
    steps = selection.numbers
    return selection.filled(array[steps.start : steps.stop : steps.step] if isinstance(steps, range) else array[steps])
