"""Saves a pandas DataFrame as a Parquet manifest."""

import os
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard.errors import UsageError
from clipshard.text import printable


def to_parquet(frame: Any) -> bytes:
    """Return the frame's columns as a Parquet file. An index that has a name is a column too."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    columns = {}
    for label, series in frame.items():
        if (name := str(label)) in columns:
            raise UsageError(f"The DataFrame has two columns named {name!r}. Rename one.")
        columns[name] = _column(series, name)
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(pa.table(columns), sink)
    except pa.ArrowException as error:
        raise UsageError(f"The DataFrame can't be saved as a manifest ({printable(str(error))}).") from None
    return bytes(sink.getvalue())


def _column(series: Any, name: str) -> Any:
    if series.dtype == object or series.dtype == "category":
        values = [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]
        if any(map(_is_nested, values)):
            series = [value if value is None else _nested(value) for value in values]
        else:
            # Paths, and a mixture such as 7 and "1:30", are read as their text would be in a CSV.
            series = [value if value is None else _text(value) for value in values]
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise UsageError(
            f"The DataFrame's column {name!r} can't be saved ({printable(str(error))[:200]}). "
            "Give its values one type, or drop the column."
        ) from None


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | dict) or getattr(value, "ndim", 0) > 0


def _nested(value: Any) -> Any:
    if not _is_nested(value):
        return [value]
    return value.tolist() if hasattr(value, "tolist") else value


def _text(value: Any) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)
