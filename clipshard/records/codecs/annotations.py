"""Segments, boxes and subtitles, under MediaSequence's `segment/`, `region/` and `text/` keys.

Each is read as a table: a dict of columns of one length, which are arrays, or lists where they hold text. A clip that
has none has no such keys, and gives columns of length 0. Times are microseconds in the source.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clipshard.records import keys
from clipshard.records.codecs.columns import HeadCodec
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, Values, floats, get_integers, get_texts, integers, texts
from clipshard.records.rows import NO_NUMBER, AnnotatedSpan, Box, Subtitle

Columns = dict[str, Any]

_EDGES = {keys.BOX_TOP: "top", keys.BOX_LEFT: "left", keys.BOX_BOTTOM: "bottom", keys.BOX_RIGHT: "right"}


def store_segments(example: Any, segments: Sequence[AnnotatedSpan], frame_times: Sequence[int]) -> None:
    features = {
        keys.SEGMENT_START: integers(segment.start_us for segment in segments),
        keys.SEGMENT_END: integers(segment.end_us for segment in segments),
        keys.SEGMENT_LABEL_INDEX: integers(segment.label_number for segment in segments),
        # MediaSequence has no key for a sentence, so its readers find one in the place of the label.
        keys.SEGMENT_LABEL_STRING: texts(segment.label or segment.caption for segment in segments),
        keys.SEGMENT_CAPTION: texts(segment.caption for segment in segments),
        keys.SEGMENT_START_INDEX: integers(bisect_left(frame_times, segment.start_us) for segment in segments),
        keys.SEGMENT_END_INDEX: integers(bisect_right(frame_times, segment.end_us) - 1 for segment in segments),
    }
    for key, value in features.items():
        example.context.feature.add(key=key, value=value)


def store_boxes(example: Any, boxes: Sequence[Box], frame_times: Sequence[int]) -> None:
    """An empty box is not stored, but marks its frame as annotated."""
    by_time: dict[int | None, list[Box]] = {None: []}
    for box in boxes:
        by_time.setdefault(box.time_us, []).append(box)
    placed = times_of_frames(by_time, frame_times)
    marks = [by_time[None] + (by_time[placed[frame]] if frame in placed else []) for frame in range(len(frame_times))]
    steps = [[box for box in step if not box.is_empty] for step in marks]
    lists = {key: [floats(getattr(box, edge) for box in step) for step in steps] for key, edge in _EDGES.items()}
    lists |= {
        keys.BOX_TIMESTAMP: [integers([time]) for time in frame_times],
        keys.BOX_ANNOTATED_TIMESTAMP: [integers([placed.get(*step)]) for step in enumerate(frame_times)],
        keys.BOX_COUNT: [integers([len(step)]) for step in steps],
        keys.BOX_IS_ANNOTATED: [integers([int(bool(step))]) for step in marks],
        keys.BOX_LABEL_INDEX: [integers(box.label_number for box in step) for step in steps],
        keys.BOX_LABEL_STRING: [texts(box.label for box in step) for step in steps],
        keys.BOX_TRACK: [integers(box.track for box in step) for step in steps],
    }
    _store_lists(example, lists)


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


def store_subtitles(example: Any, subtitles: Sequence[Subtitle]) -> None:
    lists = {
        keys.SUBTITLE_TEXT: [texts([each.text]) for each in subtitles],
        keys.SUBTITLE_START: [integers([each.start_us]) for each in subtitles],
        keys.SUBTITLE_DURATION: [integers([each.end_us - each.start_us]) for each in subtitles],
    }
    _store_lists(example, lists)


def _store_lists(example: Any, lists: Mapping[str, Iterable[Values]]) -> None:
    for key, steps in lists.items():
        example.feature_lists.feature_list.add(key=key, value={"feature": list(steps)})


class SegmentsCodec(HeadCodec):
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> Columns:
        context = record.context
        labels = get_integers(context, keys.SEGMENT_LABEL_INDEX)
        names = zip(get_texts(context, keys.SEGMENT_LABEL_STRING), labels, strict=True)
        return _table(
            start_us=np.array(get_integers(context, keys.SEGMENT_START), np.int64),
            end_us=np.array(get_integers(context, keys.SEGMENT_END), np.int64),
            label=np.array(labels, np.int64),
            label_name=["" if label == NO_NUMBER else name for name, label in names],
            caption=get_texts(context, keys.SEGMENT_CAPTION),
        )


class BoxesCodec(HeadCodec):
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> Columns:
        counts = _step_integers(record, keys.BOX_COUNT)
        edges = [[edge for step in record.lists.get(key, ()) for edge in step.float_list.value] for key in _EDGES]
        return _table(
            frame=np.repeat(np.arange(len(counts), dtype=np.int64), counts),
            time_us=np.repeat(_step_integers(record, keys.BOX_ANNOTATED_TIMESTAMP), counts),
            box=np.array(edges, np.float32).T.copy(),
            label=_step_integers(record, keys.BOX_LABEL_INDEX),
            label_name=_step_texts(record, keys.BOX_LABEL_STRING),
            track=_step_integers(record, keys.BOX_TRACK),
        )


class SubtitlesCodec(HeadCodec):
    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> Columns:
        starts = _step_integers(record, keys.SUBTITLE_START)
        ends = starts + _step_integers(record, keys.SUBTITLE_DURATION)
        return _table(start_us=starts, end_us=ends, text=_step_texts(record, keys.SUBTITLE_TEXT))


def _step_integers(record: Parsed, key: str) -> Any:
    return np.array([value for step in record.lists.get(key, ()) for value in step.int64_list.value], np.int64)


def _step_texts(record: Parsed, key: str) -> list[str]:
    return [value.decode(errors="replace") for step in record.lists.get(key, ()) for value in step.bytes_list.value]


def _table(**columns: Any) -> Columns:
    if len(set(map(len, columns.values()))) > 1:
        raise ValueError("its annotations' lists differ in length")
    return columns
