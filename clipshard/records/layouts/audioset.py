"""The layout of Google's AudioSet release: labels, and a quantised vector a second, with no frames or sound."""

import dataclasses

from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat
from clipshard.records.formats.none import NoFrames, NoSound
from clipshard.records.layouts.base import Layout
from clipshard.records.protos import (
    Parsed,
    Values,
    floats,
    get_integers,
    get_texts,
    integers,
    texts,
)
from clipshard.records.rows import Row

# These are not in `keys`, whose names no column may have: with another layout, a column may well be called `labels`.
ID, START, END, LABELS, EMBEDDING = KEYS = (
    "video_id",
    "start_time_seconds",
    "end_time_seconds",
    "labels",
    "audio_embedding",
)


class AudioSetLayout(Layout):
    formats = (NoFrames, NoSound)

    def context(self, row: Row, clip_id: str, facts: ClipFacts, frames: FrameFormat) -> dict[str, Values]:
        start, end = _times_in_upload(row, facts, is_whole_row=clip_id == row.id)
        return {
            ID: texts([row.upload_id or clip_id]),
            START: floats([start / MICROSECONDS]),
            END: floats([end / MICROSECONDS]),
            LABELS: integers(row.label_numbers),
        }

    def with_own_keys(self, row: Row, record: Parsed, facts: ClipFacts) -> Row:
        start, end = (round(record.context[key].float_list.value[0] * MICROSECONDS) for key in (START, END))
        times = start - facts.start_us, end
        return dataclasses.replace(row, upload_id=get_texts(record.context, ID)[0], upload_times=times)

    def label_numbers(self, record: Parsed) -> list[int]:
        return get_integers(record.context, LABELS)

    def labels(self, record: Parsed) -> None:
        return None


def _times_in_upload(row: Row, facts: ClipFacts, is_whole_row: bool) -> tuple[int, int]:
    """A whole trimmed file has its row's times, though it is seldom of just that length."""
    start, end = row.upload_times or (0, None)
    if end is None or row.end_us is not None or not is_whole_row:
        end = start + facts.end_us
    return start + facts.start_us, end
