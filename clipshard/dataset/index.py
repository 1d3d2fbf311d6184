"""`_meta/SPLIT.index.parquet`: a row a record, in shard order, and a row group a shard."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import SCHEMA, Entry, to_entries, to_table
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.upgrade import upgraded_index
from clipshard.errors import DatasetError


def to_part(entries: Sequence[Entry]) -> bytes:
    """Return one shard's entries in the form that `join_parts` takes."""
    table, sink = to_table(entries), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def join_parts(parts: Iterable[bytes], scores: Sequence[str] = ()) -> bytes:
    """Return the index file, with a column for each of `scores`."""
    schema, sink = pa.schema([*SCHEMA, *((name, pa.float64()) for name in scores)]), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer:
        for part in parts:
            if table := pa.ipc.open_stream(part).read_all():
                absent = pa.nulls(len(table), pa.float64())
                columns = [table[name] if name in table.column_names else absent for name in schema.names]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema), row_group_size=len(table))
    return bytes(sink.getvalue())


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DatasetError(f"{path} is missing.") from None
    except PermissionError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DatasetError(f"{path} is damaged ({str(error).strip()}).") from None


def read_loose(path: str, columns: Sequence[str] | None = None) -> Any:
    """Return a whole file of entries as a table, without holding it against a description."""
    with _blaming(path), storage.open_file(path) as stream:
        file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
        return _selected(file, range(file.num_row_groups), columns)


def rows_of_table(table: Any) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(2**16):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _selected(file: Any, groups: Iterable[int], columns: Sequence[str] | None) -> Any:
    stored = file.schema_arrow.names
    names = list(columns or dict.fromkeys([*SCHEMA.names, *stored]))
    present = [name for name in names if name in stored] or ["shard"]
    return upgraded_index(file.read_row_groups(list(groups), present, use_threads=False), names).select(names)


class Index(ExitStack):
    """An open index. Any fault in it raises DatasetError."""

    def __init__(self, paths: SplitPaths, description: Description) -> None:
        super().__init__()
        self._path, self._counts = paths.index, [shard.num_examples for shard in description.shards]
        self._groups = list(accumulate((count > 0 for count in self._counts), initial=0))
        with _blaming(paths.index), ExitStack() as unless_whole:
            stream = unless_whole.enter_context(storage.open_file(paths.index))
            self._file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
            rows, expected = self._file.metadata.num_rows, description.num_examples
            if (rows, self._file.num_row_groups) != (expected, self._groups[-1]):
                raise DatasetError(f"{paths.index} lists {rows:,} records, and the description {expected:,}.")
            self.push(unless_whole.pop_all())

    def _read(self, groups: Iterable[int], columns: Sequence[str] | None) -> Any:
        with _blaming(self._path):
            return _selected(self._file, groups, columns)

    def table(self, columns: Sequence[str] | None = None) -> Any:
        """Return some columns of all records as an Arrow table, or all columns, with the scores."""
        return self._read(range(self._groups[-1]), columns)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Yield those columns a few thousand records at a time, in order."""
        return (self._read([group], columns) for group in range(self._groups[-1]))

    def shard_table(self, number: int) -> Any:
        return self._read([self._groups[number]], None) if self._counts[number] else SCHEMA.empty_table()

    def of_shard(self, number: int) -> list[Entry]:
        return to_entries(self.shard_table(number))

    def at(self, positions: Sequence[int]) -> list[Entry]:
        """Return the entries at these places of the whole split. Only their row groups are read."""
        starts = list(accumulate(filter(None, self._counts), initial=0))
        found: dict[int, Entry] = {}
        for group, places in groupby(sorted(positions), lambda position: bisect_right(starts, position) - 1):
            wanted = list(places)
            rows = self._read([group], None).take([position - starts[group] for position in wanted])
            found.update(zip(wanted, to_entries(rows), strict=True))
        return [found[position] for position in positions]
