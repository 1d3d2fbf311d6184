"""Reads a Parquet manifest."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.flow import GROUP_ROWS
from clipshard.manifest.json_values import as_cell
from clipshard.manifest.table import Origin, Record, Table
from clipshard.settings.manifest import ManifestSettings
from clipshard.text import printable


def parquet_blocks(path: str, origin: Origin) -> Iterator[tuple[range, int]]:
    """Yield runs of row groups, each with the number of its rows."""
    with storage.open_file(path) as stream, _reading(origin):
        about = pq.ParquetFile(stream).metadata
        sizes = [about.row_group(group).num_rows for group in range(about.num_row_groups)]
        if sum(sizes) != about.num_rows:
            raise ValueError(f"it holds {sum(sizes):,} of its {about.num_rows:,} rows")
    first, count = 0, 0
    for group, size in enumerate(sizes[:-1], 1):
        if (count := count + size) >= GROUP_ROWS:
            yield range(first, group), count
            first, count = group, 0
    yield range(first, len(sizes)), sum(sizes[first:])


@lru_cache(1)
def _footer(path: str, version: str) -> Any:
    """It grows with the file, so it is not read again for each block."""
    with storage.open_file(path) as stream:
        return pq.ParquetFile(stream).metadata


def parquet_table(path: str, groups: range, count: int, settings: ManifestSettings, origin: Origin) -> Table:
    origin.unit, limit = "row", settings.max_cell_length
    with storage.open_file(path) as stream, _reading(origin):
        about = _footer(path, storage.stat(path).version)
        names = list(pq.ParquetFile(stream, metadata=about).schema_arrow.names)

    def batches(used: list[str]) -> Iterator[list[list[str]]]:
        with storage.open_file(path) as stream, _reading(origin):
            file = pq.ParquetFile(
                stream, metadata=about, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            found = 0
            for batch in file.iter_batches(GROUP_ROWS, list(groups), used, use_threads=False) if count else ():
                batch.validate(full=True)
                found += batch.num_rows
                yield [_cells(batch.column(name)) for name in used]
            if found != count:
                raise ValueError(f"it holds {found:,} of {count:,} rows")

    def records(used: Collection[int]) -> Iterator[Record]:
        number = 0
        for columns in batches([names[index] for index in used]):
            for values in zip(*columns, strict=True):
                number += 1
                if max(map(len, values), default=0) > limit:
                    raise origin.oversize(number, limit)
                cells = [""] * len(names)
                for index, value in zip(used, values, strict=True):
                    cells[index] = value
                yield Record(number, cells)

    return Table(names, records)


def _cells(column: Any) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_duration(kind):
        exponent = {"s": 0, "ms": -3, "us": -6, "ns": -9}[kind.unit]
        return ["" if ticks is None else f"{ticks}e{exponent}" for ticks in column.cast("int64").to_pylist()]
    if pa.types.is_nested(kind):
        return [as_cell(value) for value in column.to_pylist()]
    # Arrow spells 3.0 as 3 and a float32 0.1 as 0.1, which is what was meant.
    cells = [as_cell(value) for value in column.cast(pa.large_string()).to_pylist()]
    return ["" if cell == "nan" else cell for cell in cells] if pa.types.is_floating(kind) else cells


@contextmanager
def _reading(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        cause = printable(" ".join(str(error).split())[:200])
        raise UsageError(f"{origin.name} can't be read as Parquet ({cause}). Write it again.") from None
