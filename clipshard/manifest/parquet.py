"""Reads a Parquet manifest."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard.errors import UsageError
from clipshard.manifest.json_values import as_cell
from clipshard.manifest.table import Origin, Record, Table
from clipshard.text import printable


def parquet_table(data: bytes, limit: int, origin: Origin) -> Table:
    origin.unit = "row"
    with _reading(origin):
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        names = list(file.schema_arrow.names)

    def records(used: Collection[int]) -> Iterator[Record]:
        number = 0
        for columns in _batches(file, [names[index] for index in used], origin):
            for values in zip(*columns, strict=True):
                number += 1
                if max(map(len, values), default=0) > limit:
                    raise origin.oversize(number, limit)
                cells = [""] * len(names)
                for index, value in zip(used, values, strict=True):
                    cells[index] = value
                yield Record(number, cells)

    return Table(names, records)


def _batches(file: Any, names: list[str], origin: Origin) -> Iterator[list[list[str]]]:
    with _reading(origin):
        count = 0
        for batch in file.iter_batches(columns=names, use_threads=False):
            batch.validate(full=True)
            count += batch.num_rows
            yield [_cells(batch.column(name)) for name in names]
        if count != file.metadata.num_rows:
            raise ValueError(f"it holds {count:,} of its {file.metadata.num_rows:,} rows")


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
