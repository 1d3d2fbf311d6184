"""A split's index as a reader holds it: compressed, and only the parts that it has needed."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from clipshard.dataset.entries import SCHEMA, Entry
from clipshard.dataset.index import RANGED, ranges_of, starts_of, widest
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError
from clipshard.records.facts import ClipFacts

_FACTS = [fact.name for fact in fields(ClipFacts)]
_NEEDED = ("id", "shard", "offset", "length", "checksum", "label", *_FACTS)
_UNUSED: dict[str, Any] = dict.fromkeys(each.name for each in fields(Entry))
_MOST_REQUEST_BYTES = 64 * 2**20


_BLOCK_ROWS = 128
_OPEN_BLOCKS = 64


def _numbers(array: Any, kind: type[np.generic] = np.int64) -> NDArray[Any]:
    # Arrow's own to_numpy imports pandas, which takes longer than all else in opening a split.
    return np.frombuffer(array.buffers()[1] or b"", kind, len(array), array.offset * np.dtype(kind).itemsize)


class Catalogue:
    """Finds and fetches records by number. It keeps no file open."""

    def __init__(self, split: Split, with_paths: bool = False) -> None:
        self._split, self._names = split, [*_NEEDED, *["source"] * with_paths]
        self._schema = pa.schema(map(SCHEMA.field, self._names))
        self.starts = starts_of(split.description.index)
        """Where each part of the index begins. A reader that keeps to some parts never reads the others."""
        if self.starts[-1] != split.description.num_examples:
            raise DatasetError(f"{split.paths.description} is damaged: its index does not have all records.")
        self._parts: dict[int, list[tuple[bytes, int]]] = {}
        self._open: dict[tuple[int, int], Any] = {}
        self.ranges = split.description.ranges or widest(map(ranges_of, split.tables(RANGED)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": {}, "_parts": dict(self._parts)}

    @property
    def fingerprint(self) -> str:
        """Tells whether two catalogues list the same records in the same order, wherever their files are."""
        return xxhash.xxh3_64_hexdigest("".join(shard.checksum for shard in self._split.description.shards).encode())

    def __len__(self) -> int:
        return self.starts[-1]

    def entry(self, number: int) -> Entry:
        """Return a record's entry, with None in the fields that reading does without."""
        part = bisect_right(self.starts, number) - 1
        block, place = divmod(number - self.starts[part], _BLOCK_ROWS)
        (row,) = self._block(part, block).slice(place, 1).to_pylist()
        row = {name: tuple(value) if isinstance(value, list) else value for name, value in row.items()}
        row["facts"] = ClipFacts(**{name: row.pop(name) for name in _FACTS})
        return Entry(**_UNUSED | row)

    def forget(self) -> None:
        """Let go of the parts that were read, unless there is just one."""
        if len(self.starts) > 2:
            self._parts, self._open = {}, {}

    def _block(self, part: int, block: int) -> Any:
        if (found := self._open.get((part, block))) is None:
            blocks = self._parts.get(part) or self._parts.setdefault(part, self._compressed(part))
            if len(self._open) >= _OPEN_BLOCKS:
                self._open.clear()
            found = pa.ipc.read_record_batch(pa.decompress(*blocks[block], "zstd"), self._schema)
            self._open[part, block] = found
        return found

    def _compressed(self, part: int) -> list[tuple[bytes, int]]:
        table = self._split.index().between(self.starts[part], self.starts[part + 1], self._names)
        blocks = (batch.serialize() for batch in table.combine_chunks().to_batches(_BLOCK_ROWS))
        return [(pa.compress(block, "zstd", asbytes=True), block.size) for block in blocks]

    def first(self, is_wanted: Callable[[Entry], bool]) -> Entry:
        return next(filter(is_wanted, map(self.entry, range(len(self)))))

    def common(self, name: str) -> Any:
        """Return the value that all records have in a column of numbers, or None if they differ."""
        least, most = self.ranges[name]
        return least if least == most else None

    def labels(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int64]]]:
        """Yield, for some records at a time, how many labels each has, and all of them end to end."""
        for chunk in (chunk for table in self._split.tables(["label"]) for chunk in table["label"].chunks):
            ends = _numbers(chunk.offsets, np.int32)
            yield np.diff(ends), _numbers(chunk.values)[ends[0] : ends[-1]]

    def records(self, numbers: Sequence[int]) -> Iterator[tuple[Entry, memoryview]]:
        """Yield checked records, with one request for those that lie side by side."""
        run: list[Entry] = []
        for entry in map(self.entry, numbers):
            if run and not _extends(run, entry):
                yield from zip(run, self._split.records(run), strict=True)
                run = []
            run.append(entry)
        if run:
            yield from zip(run, self._split.records(run), strict=True)


def _extends(run: list[Entry], entry: Entry) -> bool:
    follows = (entry.shard, entry.offset) == (run[-1].shard, run[-1].offset + run[-1].length)
    return follows and entry.offset + entry.length - run[0].offset <= _MOST_REQUEST_BYTES
