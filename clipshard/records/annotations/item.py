"""Gives the user's functions what the manifest says of a clip, under a reader's keys and in its types."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash

from clipshard.records.annotations.clip import boxes_between
from clipshard.records.annotations.tables import box_table
from clipshard.records.rows import Box, Row
from clipshard.records.table_type import take
from clipshard.records.types.boxes import has_area


def listed_item(row: Row, clip_id: str, times_us: Sequence[int], boxes: Sequence[Box] | None) -> dict[str, Any]:
    """`boxes` lie on the frames that the function gets. They are None in a build that has none."""
    item: dict[str, Any] = dict(row.context) | {name: np.array(value, np.float32) for name, value in row.numbers}
    item |= {"id": clip_id, "video_path": row.video_path}
    if times_us:
        item["timestamps"] = np.array(times_us, np.int64)
    if boxes is not None:
        table = box_table(boxes, times_us)
        item["boxes"] = take(table, np.flatnonzero(has_area(table["box"])))
    return item


def listed_inputs(row: Row, clip_id: str, boxes: Sequence[Box]) -> str:
    """Return a hash of all that the manifest puts into `listed_item`."""
    inputs = [clip_id, row.video_path, row.context, row.numbers, boxes]
    return xxhash.xxh3_64_hexdigest(json.dumps(inputs, default=repr).encode())


def transform_inputs(row: Row, clip_id: str, start_us: int, end_us: int | None) -> str:
    """Return that hash for `frame_transform`, which gets a clip before its boxes are on the picture."""
    return listed_inputs(row, clip_id, boxes_between(row, start_us, end_us))
