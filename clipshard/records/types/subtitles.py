"""Timed text, under MediaSequence's `text/` keys."""

from collections.abc import Sequence
from typing import Any, ClassVar

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field, FieldTable
from clipshard.records.protos import Parsed, integers, texts
from clipshard.records.table_type import NUMBERS, TEXTS, SpanType, same_lengths


class Subtitles(SpanType):
    columns: ClassVar = {"start_us": NUMBERS, "end_us": NUMBERS, "text": TEXTS}
    required = ("start_us", "end_us", "text")
    main_key = keys.SUBTITLE_TEXT

    def store(self, example: Any, field: Field, value: FieldTable, facts: ClipFacts) -> None:
        times = list(zip(value["start_us"], value["end_us"], strict=True))
        lists = {
            keys.SUBTITLE_TEXT: [texts([text]) for text in value["text"]],
            keys.SUBTITLE_START: [integers([start]) for start, _ in times],
            keys.SUBTITLE_DURATION: [integers([end - start]) for start, end in times],
        }
        self.store_lists(example, field, lists)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> FieldTable:
        starts = self.load_list(record, field, keys.SUBTITLE_START)
        ends = starts + self.load_list(record, field, keys.SUBTITLE_DURATION)
        text = self.load_list(record, field, keys.SUBTITLE_TEXT, TEXTS)
        return same_lengths({"start_us": starts, "end_us": ends, "text": text})
