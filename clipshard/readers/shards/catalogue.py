"""A split's index, held as a few Arrow buffers so that forked workers share it."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from clipshard.dataset.description import file_checksum
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError
from clipshard.records import tfrecord
from clipshard.records.facts import ClipFacts

_FACTS = [fact.name for fact in fields(ClipFacts)]
_NEEDED = ("id", "shard", "offset", "length", "checksum", "label", *_FACTS)
_UNUSED: dict[str, Any] = dict.fromkeys(each.name for each in fields(Entry))
_MOST_REQUEST_BYTES = 64 * 2**20


def _numbers(array: Any, kind: type[np.generic] = np.int64) -> NDArray[Any]:
    # Arrow's own to_numpy imports pandas, which takes longer than all else in opening a split.
    return np.frombuffer(array.buffers()[1] or b"", kind, len(array), array.offset * np.dtype(kind).itemsize)


class Catalogue:
    """Finds and fetches records by number. It keeps no file open."""

    def __init__(self, split: Split, with_paths: bool = False) -> None:
        self._split, needed = split, [*_NEEDED, *["source"] * with_paths]
        self._table = split.table(needed).combine_chunks()
        if file_checksum(split.paths.index) != split.description.index_checksum:
            raise DatasetError(f"{split.paths.index} fails its checksum. Was the split rebuilt meanwhile?")

    @cached_property
    def fingerprint(self) -> str:
        """Tells whether two catalogues list the same records in the same order, wherever their files are."""
        return xxhash.xxh3_64_hexdigest(self.column("checksum").tobytes())

    def __len__(self) -> int:
        return len(self._table)

    def entry(self, number: int) -> Entry:
        """Return a record's entry, with None in the fields that reading does without."""
        (row,) = self._table.slice(number, 1).to_pylist()
        row = {name: tuple(value) if isinstance(value, list) else value for name, value in row.items()}
        row["facts"] = ClipFacts(**{name: row.pop(name) for name in _FACTS})
        return Entry(**_UNUSED | row)

    def column(self, name: str) -> NDArray[Any]:
        kind = np.float64 if pa.types.is_floating(self._table[name].type) else np.int64
        return np.concatenate([_numbers(chunk, kind) for chunk in self._table[name].chunks])

    def common(self, name: str) -> Any:
        """Return the value that all records have in a column of numbers, or None if they differ."""
        values = self.column(name)
        return values[0].item() if (values == values[0]).all() else None

    def labels(self) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Return how many labels each record has, and all of them end to end."""
        chunks = self._table["label"].chunks
        counts = [np.diff(_numbers(chunk.offsets, np.int32)) for chunk in chunks]
        return np.concatenate(counts), np.concatenate([_numbers(chunk.values) for chunk in chunks])

    def records(self, numbers: Sequence[int]) -> Iterator[tuple[Entry, memoryview]]:
        """Yield checked records, with one request for those that lie side by side."""
        run: list[Entry] = []
        for entry in map(self.entry, numbers):
            if run and not _extends(run, entry):
                yield from self._fetch(run)
                run = []
            run.append(entry)
        if run:
            yield from self._fetch(run)

    def _fetch(self, run: list[Entry]) -> Iterator[tuple[Entry, memoryview]]:
        start = run[0].offset
        data = memoryview(self._split.read(run[0].shard, start, run[-1].offset + run[-1].length - start))
        for entry in run:
            framed = data[entry.offset - start : entry.offset - start + entry.length]
            yield entry, tfrecord.unframe(framed, self._split.where(entry), entry.checksum)


def _extends(run: list[Entry], entry: Entry) -> bool:
    follows = (entry.shard, entry.offset) == (run[-1].shard, run[-1].offset + run[-1].length)
    return follows and entry.offset + entry.length - run[0].offset <= _MOST_REQUEST_BYTES
