"""A split's index as a reader holds it: packed, and only the parts that it has needed."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from clipshard.dataset.entries import Listed
from clipshard.dataset.index import RANGED, ranges_of, starts_of, widest
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError
from clipshard.readers.shards.packed_rows import PackedRows, numbers_of
from clipshard.records.facts import ClipFacts

_FACTS = [fact.name for fact in fields(ClipFacts)]
_OPTIONAL = {"source": "", "part_places": ()}
"""The columns that few readers need, and what the others get."""
_MOST_REQUEST_BYTES = 64 * 2**20
_facts = lru_cache(1024)(ClipFacts)


class Catalogue:
    """Finds records by number."""

    def __init__(self, split: Split, optional: Collection[str] = ()) -> None:
        self._split, self._optional = split, optional
        self.starts = starts_of(split.description.index)
        """Where each part of the index begins. A reader that keeps to some parts never reads the others."""
        if self.starts[-1] != split.description.num_examples:
            raise DatasetError(f"{split.paths.description} is damaged: its index does not have all records.")
        self._parts: dict[int, PackedRows] = {}
        self.ranges = split.description.ranges or widest(map(ranges_of, split.tables(RANGED)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": dict(self._parts)}

    @property
    def fingerprint(self) -> str:
        """Tells whether two catalogues list the same records in the same order, wherever their files are."""
        return xxhash.xxh3_64_hexdigest("".join(shard.checksum for shard in self._split.description.shards).encode())

    def __len__(self) -> int:
        return self.starts[-1]

    def entry(self, number: int) -> Listed:
        part = bisect_right(self.starts, number) - 1
        row = (self._parts.get(part) or self._parts.setdefault(part, self._read(part)))[number - self.starts[part]]
        facts, row[: len(_FACTS)] = _facts(*row[: len(_FACTS)]), ()
        return Listed(facts, *row)

    def forget(self) -> None:
        """Let go of the parts that were read, unless there is just one."""
        if len(self.starts) > 2:
            self._parts = {}

    def _read(self, part: int) -> PackedRows:
        names = [*_FACTS, *Listed._fields[1:]]
        needed = [name for name in names if name not in _OPTIONAL or name in self._optional]
        table = self._split.index().between(self.starts[part], self.starts[part + 1], needed)
        return PackedRows([table[name] if name in needed else _OPTIONAL[name] for name in names], len(table))

    def first(self, is_wanted: Callable[[Listed], bool]) -> Listed:
        return next(filter(is_wanted, map(self.entry, range(len(self)))))

    def lists(self, column: str) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int64]]]:
        """Yield, for some records at a time, how long their lists in a column are, and all of them end to end."""
        for chunk in (chunk for table in self._split.tables([column]) for chunk in table[column].chunks):
            ends = numbers_of(chunk.offsets, np.int32)
            yield np.diff(ends), numbers_of(chunk.values)[ends[0] : ends[-1]]


def side_by_side(entries: Iterable[Listed]) -> Iterator[list[Listed]]:
    """Gather the records that one request can fetch."""
    run: list[Listed] = []
    for entry in entries:
        if run and not _extends(run, entry):
            yield run
            run = []
        run.append(entry)
    if run:
        yield run


def _extends(run: list[Listed], entry: Listed) -> bool:
    follows = (entry.shard, entry.offset) == (run[-1].shard, run[-1].offset + run[-1].length)
    return follows and entry.offset + entry.length - run[0].offset <= _MOST_REQUEST_BYTES
