"""`_meta/SPLIT.index.parquet`: a row a record, in shard order. A large one is a folder of parts."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard import storage
from clipshard.dataset.description import File
from clipshard.dataset.entries import SCHEMA, Entry, to_entries
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.upgrade import upgraded_index
from clipshard.errors import DatasetError
from clipshard.flow import GROUP_ROWS

_ROW_GROUP = 2048

RANGED = ("frames", "height", "width", "frame_rate", "start_us", "end_us", "label")
"""The columns that `ranges_of` reads."""


def to_bytes(table: Any) -> bytes:
    """Return a table in the form in which it travels between steps."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(data: bytes) -> Any:
    return pa.ipc.open_stream(data).read_all()


def with_scores(table: Any, scores: Sequence[str]) -> Any:
    """Return a table of entries with just the index's columns, and one for each of `scores`."""
    schema, absent = (
        pa.schema([*SCHEMA, *((name, pa.float64()) for name in scores)]),
        pa.nulls(len(table), pa.float64()),
    )
    there = set(table.column_names)
    return pa.Table.from_arrays([table[name] if name in there else absent for name in schema.names], schema=schema)


def to_parquet(table: Any) -> bytes:
    """Equal entries give equal bytes, however the table was put together."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, _ROW_GROUP, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


def ranges_of(table: Any) -> dict[str, list[float]]:
    """Return the least and the most of what a reader must know of all records before it reads one."""
    import pyarrow.compute as pc

    columns = {name: table[name] for name in ("frames", "height", "width", "frame_rate")}
    columns["length_us"] = pc.subtract(table["end_us"], table["start_us"])
    columns |= {"labels": pc.list_value_length(table["label"]), "label": pc.list_flatten(table["label"])}
    return {name: list(pc.min_max(column).as_py().values()) for name, column in columns.items() if len(column)}


def widest(ranges: Iterable[Mapping[str, list[float]]]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, ends in (item for each in ranges for item in each.items()):
        ends = [*found.get(name, ()), *ends]
        found[name] = [min(ends), max(ends)]
    return dict(sorted(found.items()))


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DatasetError(f"{path} is damaged ({str(error).strip()}).") from None


class IndexPart:
    """One file of entries. Any fault in it raises DatasetError."""

    def __init__(self, data: bytes, path: str, expected: int) -> None:
        self._path = path
        with _blaming(path):
            self._file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True, pre_buffer=False)
            about, self._stored = self._file.metadata, self._file.schema_arrow.names
            self._starts = list(
                accumulate((about.row_group(n).num_rows for n in range(about.num_row_groups)), initial=0)
            )
        if self._starts[-1] != expected:
            raise DatasetError(f"{path} lists {self._starts[-1]:,} records, and the description {expected:,}.")

    @classmethod
    def published(cls, paths: SplitPaths, file: File) -> "IndexPart":
        """Open the file that is there, whatever its checksum. Each of its pages has one of its own."""
        try:
            return cls(storage.read(path := paths.file(file.name)), path, file.num_examples)
        except (FileNotFoundError, IsADirectoryError):
            raise DatasetError(f"{paths.file(file.name)} is missing.") from None

    def between(self, start: int, stop: int, columns: Sequence[str] | None = None) -> Any:
        """Return some columns of these rows as an Arrow table, or all columns, with the scores."""
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)
        names = list(columns or dict.fromkeys([*SCHEMA.names, *self._stored]))
        with _blaming(self._path):
            present = [name for name in names if name in self._stored] or ["shard"]
            table = self._file.read_row_groups(list(range(first, last)), present, use_threads=False)
            return upgraded_index(table.slice(start - self._starts[first], stop - start), names).select(names)


def starts_of(files: Iterable[File]) -> list[int]:
    """Return the place of each file's first record among those of all, and then their number."""
    return list(accumulate((each.num_examples for each in files), initial=0))


class Index(ExitStack):
    """Reads the entries of a split's records, or of its dropped clips. It holds one part at a time."""

    def __init__(self, parts: Sequence[File], shards: Sequence[File], open_part: Callable[[int], IndexPart]) -> None:
        super().__init__()
        self._starts, self._shard_starts, self._part = starts_of(parts), starts_of(shards), lru_cache(1)(open_part)
        self.callback(self._part.cache_clear)

    def _tables(self, start: int, stop: int, columns: Sequence[str] | None) -> Iterator[Any]:
        while start < min(stop, self._starts[-1]):
            part = bisect_right(self._starts, start) - 1
            first, end = self._starts[part], min(stop, self._starts[part + 1], start + GROUP_ROWS)
            yield self._part(part).between(start - first, end - first, columns)
            start = end

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Yield those columns, or all of them with the scores, a few thousand records at a time and in order."""
        return self._tables(0, self._starts[-1], columns)

    def between(self, start: int, stop: int, columns: Sequence[str] | None = None) -> Any:
        return pa.concat_tables(list(self._tables(start, stop, columns)) or [SCHEMA.empty_table()])

    def shard_table(self, number: int) -> Any:
        return self.between(self._shard_starts[number], self._shard_starts[number + 1])

    def of_shard(self, number: int) -> list[Entry]:
        return to_entries(self.shard_table(number))

    def at(self, positions: Sequence[int]) -> list[Entry]:
        """Return the entries at these places of the whole split."""
        found: dict[int, Entry] = {}
        for _, places in groupby(sorted(positions), lambda position: position // _ROW_GROUP):
            wanted = list(places)
            rows = self.between(wanted[0], wanted[-1] + 1).take([position - wanted[0] for position in wanted])
            found.update(zip(wanted, to_entries(rows), strict=True))
        return [found[position] for position in positions]
