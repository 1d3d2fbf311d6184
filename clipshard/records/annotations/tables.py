"""Turns a row's annotations into the tables that their fields store."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np

from clipshard.records.fields import FieldTable
from clipshard.records.rows import AnnotatedSpan, Box, Subtitle


def span_table(spans: Sequence[AnnotatedSpan]) -> FieldTable:
    return _table(
        spans, start_us="start_us", end_us="end_us", label="label_number", label_name="label", caption="caption"
    )


def subtitle_table(subtitles: Sequence[Subtitle]) -> FieldTable:
    return _table(subtitles, start_us="start_us", end_us="end_us", text="text")


def box_table(boxes: Sequence[Box], frame_times: Sequence[int]) -> FieldTable:
    """Put each box on its nearest frame, and those that have no time on every frame."""
    by_time: dict[int | None, list[Box]] = {None: []}
    for box in boxes:
        by_time.setdefault(box.time_us, []).append(box)
    placed = times_of_frames(by_time, frame_times)
    steps = [by_time[None] + (by_time[placed[frame]] if frame in placed else []) for frame in range(len(frame_times))]
    shown, counts = [box for step in steps for box in step], list(map(len, steps))
    return {
        "frame": np.repeat(np.arange(len(steps), dtype=np.int64), counts),
        "time_us": np.repeat(np.array([placed.get(*frame) for frame in enumerate(frame_times)], np.int64), counts),
        "box": np.array([(box.top, box.left, box.bottom, box.right) for box in shown], np.float32).reshape(-1, 4),
        "label": np.array([box.label_number for box in shown], np.int64),
        "label_name": [box.label for box in shown],
        "track": np.array([box.track for box in shown], np.int64),
    }


def times_of_frames(times: Iterable[int | None], frame_times: Sequence[int]) -> dict[int, int]:
    """Give each annotated time to its nearest frame, and return each frame's. Of several, it keeps only the nearest.

    Otherwise a track that is annotated 30 times a second would lie three times over on each of 10 frames a second.
    """
    nearest: dict[int, tuple[int, int]] = {}
    for time in (time for time in times if time is not None and frame_times):
        after = bisect_left(frame_times, time)
        around = range(max(after - 1, 0), min(after + 1, len(frame_times)))
        distance, frame = min((abs(frame_times[frame] - time), frame) for frame in around)
        nearest[frame] = min(nearest.get(frame, (distance, time)), (distance, time))
    return {frame: time for frame, (_, time) in nearest.items()}


def _table(annotations: Sequence[object], **attributes: str) -> FieldTable:
    return {column: [getattr(each, name) for each in annotations] for column, name in attributes.items()}
