"""Cuts a row's annotations to one of its clips."""

import dataclasses
import math
from collections.abc import Iterator
from typing import TypeVar

from clipshard.notes import Note
from clipshard.records.annotations.geometry import on_stored_picture
from clipshard.records.annotations.tables import times_of_frames
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle

_Timed = TypeVar("_Timed", AnnotatedSpan, Subtitle)


def within(row: Row, facts: ClipFacts) -> Row:
    """Return the row as one clip has it. Pass the manifest's row or a piece of it, and never an earlier result.

    Segments and subtitles are cut to the clip, and keep the source's times. Boxes are moved onto the stored picture.
    The clip has the row's own labels, and then those of the segments and boxes that are left.
    """
    if not (row.segments or row.boxes or row.subtitles):
        return row
    segments = _cut(row.segments, facts)
    # Boxes that `frame_transform` was given are not stored, since nothing says where it moved the picture.
    boxes = boxes_between(row, facts.start_us, facts.end_us) if facts.transform_inputs else boxes_on_frames(row, facts)
    found = {segment.label: segment.label_number for segment in segments} | {b.label: b.label_number for b in boxes}
    added = [label for label in found if label and label not in row.labels]
    return dataclasses.replace(
        row,
        labels=(*row.labels, *added),
        label_numbers=(*row.label_numbers, *(found[label] for label in added)),
        segments=segments,
        boxes=() if facts.transform_inputs else boxes,
        subtitles=_cut(row.subtitles, facts),
    )


def boxes_between(row: Row, start_us: int, end_us: int | None) -> tuple[Box, ...]:
    end = math.inf if end_us is None else end_us
    return tuple(box for box in row.boxes if box.time_us is None or start_us <= box.time_us < end)


def boxes_on_frames(row: Row, facts: ClipFacts) -> tuple[Box, ...]:
    shown = boxes_between(row, facts.start_us, facts.end_us) if facts.frames else ()
    return tuple(on_stored_picture(box, facts) for box in shown)


def notes_of(row: Row, facts: ClipFacts, is_first_piece: bool, *, is_last_piece: bool) -> Iterator[Note]:
    """Yield a note for each span that is backward or runs past the video's end, and for each box that is left out.

    Each is counted once a row: only the last piece knows where the video ends, and the first counts the rest.
    A row that is not cut into pieces is both.
    """
    ends_with_video = is_last_piece and (row.end_us is None or facts.clamped)
    spans: tuple[AnnotatedSpan | Subtitle, ...] = (*row.segments, *row.subtitles)
    for span in spans:
        if span.end_us <= span.start_us:
            if is_first_piece:
                yield Note.BACKWARD_SPAN
        elif ends_with_video and span.end_us > facts.uncut_end_us:
            yield Note.CLAMPED_SPAN
    if row.boxes and facts.frames:
        times = {box.time_us for box in boxes_between(row, facts.start_us, facts.end_us)}
        unplaced = times.difference([None], times_of_frames(times, facts.times_us()).values())
        # A box with several labels is repeated for each.
        for time, *_ in {(b.time_us, b.left, b.top, b.right, b.bottom) for b in row.boxes if not b.is_empty}:
            if time in unplaced:
                yield Note.BOX_BETWEEN_FRAMES
            elif ends_with_video and time is not None and facts.uncut_end_us <= time < (row.end_us or math.inf):
                yield Note.BOX_PAST_END


def _cut(spans: tuple[_Timed, ...], facts: ClipFacts) -> tuple[_Timed, ...]:
    return tuple(
        dataclasses.replace(span, start_us=start, end_us=end)
        for span in spans
        if (start := max(span.start_us, facts.start_us)) < (end := min(span.end_us, facts.end_us))
    )
