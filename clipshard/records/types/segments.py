"""Labelled stretches of time, under MediaSequence's `segment/` keys."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field, FieldTable
from clipshard.records.protos import Parsed, get_integers, get_texts, integers, texts
from clipshard.records.rows import NO_NUMBER
from clipshard.records.table_type import NUMBERS, TEXTS, SpanType, same_lengths


class Segments(SpanType):
    columns: ClassVar = {
        "start_us": NUMBERS,
        "end_us": NUMBERS,
        "label": NUMBERS,
        "label_name": TEXTS,
        "caption": TEXTS,
    }
    required = ("start_us", "end_us", "label_name")
    main_key = keys.SEGMENT_START

    def store(self, example: Any, field: Field, value: FieldTable, facts: ClipFacts) -> None:
        times, words = facts.times_us(), zip(value["label_name"], value["caption"], strict=True)
        features = {
            keys.SEGMENT_START: integers(value["start_us"]),
            keys.SEGMENT_END: integers(value["end_us"]),
            keys.SEGMENT_LABEL_INDEX: integers(value["label"]),
            # MediaSequence has no key for a sentence, so its readers find one in the place of the label.
            keys.SEGMENT_LABEL_STRING: texts(name or caption for name, caption in words),
            keys.SEGMENT_CAPTION: texts(value["caption"]),
            keys.SEGMENT_START_INDEX: integers(bisect_left(times, start) for start in value["start_us"]),
            keys.SEGMENT_END_INDEX: integers(bisect_right(times, end) - 1 for end in value["end_us"]),
        }
        for key, values in features.items():
            example.context.feature.add(key=self.key(field, key), value=values)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> FieldTable:
        starts, ends, labels = (
            np.array(get_integers(record.context, self.key(field, key)), np.int64)
            for key in (keys.SEGMENT_START, keys.SEGMENT_END, keys.SEGMENT_LABEL_INDEX)
        )
        names, captions = (
            get_texts(record.context, self.key(field, key)) for key in (keys.SEGMENT_LABEL_STRING, keys.SEGMENT_CAPTION)
        )
        rows = zip(names, labels, captions, strict=True)
        names = ["" if label == NO_NUMBER and name == caption else name for name, label, caption in rows]
        return same_lengths(dict(zip(self.columns, (starts, ends, labels, names, captions), strict=True)))
