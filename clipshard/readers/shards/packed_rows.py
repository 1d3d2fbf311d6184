"""Holds a table of the index in few bytes, such that any one row is quick to get."""

import marshal
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def numbers_of(array: Any, kind: type[np.generic] = np.int64) -> NDArray[Any]:
    # Arrow's own to_numpy imports pandas, which takes longer than all else in opening a split.
    return np.frombuffer(array.buffers()[1] or b"", kind, len(array), array.offset * np.dtype(kind).itemsize)


def _narrowest(numbers: NDArray[np.int64]) -> NDArray[Any]:
    least, most = int(numbers.min()), int(numbers.max())
    return numbers.astype(np.min_scalar_type(most)) if least >= 0 else numbers


class PackedRows:
    """A value that all rows share is kept once. Numbers take the bytes that they need, and others lie in one blob."""

    def __init__(self, columns: Sequence[Any], length: int) -> None:
        """Each column is one of Arrow's, or else the value of all rows."""
        self._shared = list(columns)
        self._in_blob: list[int] = []
        varying: dict[int, NDArray[Any]] = {}
        blob = bytearray()
        for place, chunks in enumerate(columns):
            if not isinstance(chunks, pa.ChunkedArray):
                continue
            column = chunks.combine_chunks()
            if column.type in (pa.int64(), pa.float64()) and not column.null_count:
                numbers = numbers_of(column, np.int64 if column.type == pa.int64() else np.float64)
                self._shared[place] = numbers[0].item()
                if (numbers != numbers[0]).any():
                    varying[place] = _narrowest(numbers) if column.type == pa.int64() else numbers
                continue
            values = list(map(tuple, column.to_pylist())) if pa.types.is_list(column.type) else column.to_pylist()
            self._shared[place], offsets = values[0], dict.fromkeys(values, 0)
            if len(offsets) > 1:
                for value in offsets:
                    offsets[value] = len(blob)
                    blob += marshal.dumps(value)
                varying[place] = _narrowest(np.array([offsets[value] for value in values]))
                self._in_blob.append(place)
        self._places, self._blob = list(varying), bytes(blob)
        self._rows = np.empty(length, [(str(place), numbers.dtype) for place, numbers in varying.items()])
        for place, numbers in varying.items():
            self._rows[str(place)] = numbers

    def __getitem__(self, number: int) -> list[Any]:
        """Return a row's values, with lists as tuples."""
        row, blob = self._shared.copy(), memoryview(self._blob)
        for place, value in zip(self._places, self._rows.item(number), strict=True):
            row[place] = value
        for place in self._in_blob:
            row[place] = marshal.loads(blob[row[place] :])
        return row
