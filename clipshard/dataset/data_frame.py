"""`clipshard.index`: a dataset's index as a pandas DataFrame."""

import os
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from clipshard.dataset.entries import SCHEMA
from clipshard.dataset.split import Split, all_splits
from clipshard.errors import DatasetError

if TYPE_CHECKING:
    import pandas

_SHOWN = (
    *("source", "row", "segment", "start_us", "end_us", "clamped", "frames", "height", "width", "frame_rate"),
    *("sample_rate", "num_samples", "has_audio", "source_height", "source_width", "source_frame_rate", "upscale"),
    *("shard", "offset", "length"),
)
"""The index's other columns serve only the next build."""


def index(output_path: str | os.PathLike[str], split: str | None = None) -> "pandas.DataFrame":
    """Return a row for each record, in the order of `Dataset`, with its times, sizes, labels and scores.

    Without `split`, the rows are those of all splits, in the order of their names. No shard is read.
    """
    splits = [Split.open(output_path, name) for name in (all_splits(output_path) if split is None else [split])]
    if not splits:
        raise DatasetError(f"{output_path} has no published split. Name the output_path of a build.")
    return pa.concat_tables(map(_table, splits), promote_options="default").to_pandas()


def _table(split: Split) -> Any:
    table = pa.concat_tables(split.tables(), promote_options="default")
    columns = {
        "split": pa.repeat(split.paths.split, len(table)),
        "id": table["id"],
        "label": table["label"],
        "label_names": _label_names(table["label"].combine_chunks(), split.description.label_names),
        "seconds": pc.divide(pc.subtract(table["end_us"], table["start_us"]), 1e6),
    }
    scores = [name for name in table.column_names if name not in SCHEMA.names]
    return pa.table(columns | {name: table[name] for name in (*scores, *_SHOWN)})


def _label_names(labels: Any, names: dict[int, str]) -> Any:
    places = pc.index_in(labels.values, pa.array(names.keys(), pa.int64()))
    return pa.ListArray.from_arrays(labels.offsets, pa.array(names.values(), pa.string()).take(places))
