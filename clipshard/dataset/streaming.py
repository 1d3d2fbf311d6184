"""Answers questions about all of a split's records from one table at a time, with at most 8 bytes for each."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError


def column_values(split: Split, name: str) -> Iterator[Any]:
    """Yield one column's value for each record, in order."""
    for table in split.tables([name]):
        yield from table[name].to_pylist()


def with_starts(tables: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Yield each table after the place of its first row among the rows of all."""
    start = 0
    for table in tables:
        yield start, table
        start += len(table)


def tally(counts: Counter[Any], values: NDArray[Any]) -> None:
    distinct, times = np.unique(values, return_counts=True)
    counts.update(dict(zip(distinct.tolist(), times.tolist(), strict=True)))


def read_failures(split: Split) -> Iterator[dict[str, str]]:
    """Yield the lines of the failures file by column, as they are written."""
    try:
        with storage.open_file(split.paths.failures) as file:
            yield from csv.DictReader(io.TextIOWrapper(file, "utf-8-sig", "replace", newline=""), restval="")
    except FileNotFoundError:
        raise DatasetError(f"{split.paths.failures} is missing.") from None
    except csv.Error as error:
        raise DatasetError(f"{split.paths.failures} is damaged ({error}).") from None


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


@dataclass(frozen=True, eq=False)
class Hashes:
    """Stands for many texts by their 64-bit hashes. Among 100 million, two share one with a chance of 1 in 3,700."""

    _sorted: NDArray[np.uint64]

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Hashes":
        hashes = np.fromiter(map(_hash, texts), np.uint64)
        hashes.sort()
        return cls(hashes)

    def __len__(self) -> int:
        return len(self._sorted)

    def __contains__(self, text: str) -> bool:
        if not self:
            return False
        wanted = np.uint64(_hash(text))
        return bool(self._sorted[self._sorted.searchsorted(wanted) % len(self)] == wanted)

    def has_each(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """Ask `in` of many texts at once, which is faster."""
        wanted = np.fromiter(map(_hash, texts), np.uint64)
        if not self:
            return np.zeros(len(wanted), np.bool_)
        return np.asarray(self._sorted[self._sorted.searchsorted(wanted) % len(self)] == wanted)

    def repeated(self) -> "Hashes":
        """Return those that were given more than once."""
        return Hashes(self._sorted[1:][self._repeats()])

    def num_distinct(self) -> int:
        return len(self) - int(np.count_nonzero(self._repeats()))

    def _repeats(self) -> NDArray[np.bool_]:
        return np.asarray(self._sorted[1:] == self._sorted[:-1])
