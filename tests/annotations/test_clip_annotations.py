"""A row's annotations, cut to a clip, stored and read back."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from clipshard.records.annotations.clip import notes_of, within
from clipshard.records.annotations.fields import BOXES, SEGMENTS, SUBTITLES, declared_fields
from clipshard.records.facts import ClipFacts, pack_times
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle
from clipshard.settings import Settings
from clipshard.settings.config import resolve

S = 1_000_000
TIMES = [2 * S + step * S // 2 for step in range(4)]
FACTS = ClipFacts(2 * S, 4 * S, frames=4, height=100, width=200, frame_times=pack_times(TIMES))


def row(**annotations):
    return Row(0, "a", "a.mp4", "a.mp4", **annotations)


def segment(start, end, label="", number=-1, caption=""):
    return AnnotatedSpan(
        start_us=int(start * S), end_us=int(end * S), label=label, label_number=number, caption=caption
    )


def box(seconds, left=0.25, right=0.5, **more):
    return Box(time_us=seconds and round(seconds * S), left=left, top=0, right=right, bottom=0.5, **more)


def stored(annotated, facts=FACTS, layout="sequence"):
    form = RecordFormat.of(vars(Settings(layout=layout)))
    return form.read(form.head(within(annotated, facts), "a", facts), facts, "the record")


def listed(table):
    return {name: np.asarray(column).tolist() for name, column in table.items()}


@pytest.mark.parametrize("layout", ["sequence", "packed"])
def test_a_window_has_the_segments_that_it_overlaps_and_their_labels(layout):
    segments = [(0, 2, "before", 0), (1, 2.75, "x", 1), (3.25, 9, "", -1, "He sits."), (3.5, 3, "backward", 2)]
    annotated = row(labels=("own",), label_numbers=(7,), segments=tuple(segment(*each) for each in segments))
    record = stored(annotated, layout=layout)
    assert (record.labels, record.label_numbers) == (["own", "x"], [7, 1])
    assert listed(record.value(SEGMENTS)) == {
        "start_us": [2 * S, 3_250_000],
        "end_us": [2_750_000, 4 * S],
        "label": [1, -1],
        "label_name": ["x", ""],
        "caption": ["", "He sits."],
    }


def test_a_frame_has_the_boxes_of_the_nearest_annotated_time():
    boxes = [box(1.99), box(2.4, track=1), box(2.55, track=2), box(2.55, track=3), box(3.9, track=4), box(4)]
    found = listed(stored(row(boxes=tuple(boxes))).value(BOXES))
    assert (found["frame"], found["track"]) == ([1, 1, 3], [2, 3, 4])
    assert found["time_us"] == [2_550_000, 2_550_000, 3_900_000]
    assert found["box"] == [[0, 0.25, 0.5, 0.5]] * 3


def test_a_box_with_no_time_is_on_every_frame():
    assert stored(row(boxes=(box(None),))).value(BOXES)["time_us"].tolist() == TIMES


def test_a_box_that_the_crop_cuts_off_takes_its_label_with_it():
    facts = dataclasses.replace(FACTS, width=100, uncropped_height=100, uncropped_width=200)
    boxes = (box(2, 0, 0.25, label="gone", label_number=0), box(2, 0, 0.5, label="cut", label_number=1))
    record = stored(row(boxes=boxes), facts)
    assert (record.labels, record.value(BOXES)["box"].tolist()) == (["cut"], [[0, 0, 0.5, 0.5]])


def test_a_clip_with_no_annotations_gives_empty_columns():
    record = stored(row())
    assert record.value(BOXES)["box"].shape == (0, 4)
    assert {len(column) for field in (SEGMENTS, BOXES, SUBTITLES) for column in record.value(field).values()} == {0}


def test_columns_captions_and_subtitles_read_back():
    numbers, subtitles = (("mos", 3.5), ("all", (1.0, 2.0))), (Subtitle(start_us=S, end_us=3 * S, text="é\nb"),)
    record = stored(
        row(caption="a", more_captions=("b",), context=(("cam", "7"),), numbers=numbers, subtitles=subtitles)
    )
    settings = resolve({"context_columns": "cam", "number_columns": "mos,all", "list_columns": "all"})
    assert [np.asarray(record.value(field)).tolist() for field in declared_fields(settings)] == ["7", 3.5, [1, 2]]
    assert record.captions == ["a", "b"]
    assert listed(record.value(SUBTITLES)) == {"start_us": [2 * S], "end_us": [3 * S], "text": ["é\nb"]}


def test_a_faulty_span_is_counted_once_however_its_row_is_cut():
    annotated = row(segments=(segment(1, 5), segment(1, 6), segment(1, 7), segment(8, 9), segment(3, 2)))
    pieces = [ClipFacts(start * S, (start + 2) * S) for start in (0, 2, 4)]
    counts = Counter(
        note
        for place, facts in enumerate(pieces)
        for note in notes_of(annotated, facts, not place, is_last_piece=place == 2)
    )
    assert counts == Counter(notes_of(annotated, ClipFacts(0, 6 * S), True, is_last_piece=True))
    assert counts == {"clamped_span": 2, "backward_span": 1}


def test_a_span_that_only_outlasts_its_row_is_not_counted():
    assert not list(notes_of(row(end_us=4 * S, segments=(segment(1, 5),)), FACTS, True, is_last_piece=True))
