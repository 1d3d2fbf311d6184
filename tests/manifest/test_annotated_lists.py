"""Spans, boxes, frame numbers and merged rows, and the presets that use them."""

import dataclasses
import json

import pytest

from clipshard.errors import UsageError
from clipshard.steps.plan.listing import row_finisher

S = 1_000_000


def spans(row):
    return [(each.start_us / S, each.end_us / S, each.label, each.caption) for each in row.segments]


def edges(row):
    return [(box.left, box.top, box.right, box.bottom) for box in row.boxes]


ACTIVITYNET = {
    "version": "1.3",
    "taxonomy": [{"nodeName": "Rowing"}],
    "database": {
        "-a": {
            "subset": "training",
            "annotations": [{"segment": [0.5, 2], "label": "Rowing"}, {"segment": [3, 4.25], "label": "Diving"}],
        },
        "b": {"subset": "testing", "annotations": []},
    },
}
EPIC = (
    "narration_id,participant_id,video_id,start_timestamp,stop_timestamp,start_frame,stop_frame,narration,verb,"
    "verb_class,noun,noun_class,all_noun_classes\n"
    'P9_1_0,P9,P9_1,00:01:01.50,00:01:02.00,3690,3720,dry cup,dry,14,cup,13,"[13, 17]"\n'
)
PRESETS = {
    "activitynet": (
        json.dumps(ACTIVITYNET),
        {"row_filter": "subset=training"},
        {"id": "-a", "video_path": "v_-a.mp4", "spans": [(0.5, 2, "Rowing", ""), (3, 4.25, "Diving", "")]},
    ),
    "activitynet_captions": (
        '{"v_a": {"duration": 9, "timestamps": [[0, 5], [4, 9]], "sentences": ["He sits.", "  He reads."]}}',
        {},
        {"video_path": "v_a.mp4", "end_us": None, "spans": [(0, 5, "", "He sits."), (4, 9, "", "He reads.")]},
    ),
    "charades": (
        "id,script,descriptions,actions,length\r\nAB1,A person sits.,x;y,c009 1.90 2.20;c014 0.00 1.60,2.1\r\n",
        {},
        {"id": "AB1", "captions": ("A person sits.",), "spans": [(1.9, 2.2, "c009", ""), (0, 1.6, "c014", "")]},
    ),
    "ssv2": (
        '[\n{"id":"7","label":"lifting a cup","template":"Lifting [something]","placeholders":["a cup"]}\n]',
        {},
        {"video_path": "7.webm", "labels": ("Lifting something",), "captions": ("lifting a cup",)},
    ),
    "ssv2 test": ('[{"id":"7"}]', {}, {"video_path": "7.webm", "labels": ()}),
    "dfdc": (
        '{"a.mp4":{"label":"REAL","split":"train","original":null}}',
        {},
        {"video_path": "a.mp4", "labels": ("REAL",), "context": (("original", ""),)},
    ),
    "epic_kitchens": (
        EPIC,
        {},
        {"video_path": "P9/videos/P9_1.MP4", "start_us": 61_500_000, "end_us": 62 * S, "labels": ("14",)}
        | {"numbers": (("verb_class", 14), ("noun_class", 13), ("all_noun_classes", (13, 17)))},
    ),
    "msrvtt": ('[{"video": "v1.mp4", "caption": ["a", "b", "a"]}]', {}, {"captions": ("a", "b", "a")}),
    "msrvtt by sentence": (
        "key;video_id;sentence\nr0;v1;a\nr1;v1;b\n",
        {},
        {"video_path": "v1", "captions": ("a", "b")},
    ),
    "ava": (
        "_-a,0902,0.1,0.2,0.6,0.9,12,0\n_-a,0902,0.1,0.2,0.6,0.9,79,0\n_-a,0902,0.5,0.5,1,1,12,1\n",
        {},
        {"video_path": "_-a.mp4", "start_us": 901 * S, "end_us": 903 * S, "all_labels": ("12", "79", "12")}
        | {"edges": [(0.1, 0.2, 0.6, 0.9), (0.1, 0.2, 0.6, 0.9), (0.5, 0.5, 1, 1)]},
    ),
    "vggsound_full": (
        '--a,30,"man speaking, softly",train\n',
        {},
        {"video_path": "--a_000030.mp4", "start_us": 0, "labels": ("man speaking, softly",)},
    ),
}


@pytest.mark.parametrize("case", PRESETS)
def test_a_preset_reads_its_dataset_as_published(read, case):
    content, settings, expected = PRESETS[case]
    manifest = read(content, case.split()[0], **settings)
    (row,) = manifest.rows
    views = {"spans": spans, "edges": edges}
    assert {name: views[name](row) if name in views else getattr(row, name) for name in expected} == expected
    assert (row.problem, manifest.warnings) == (None, ())


def test_a_list_with_other_columns_than_its_preset_names_the_preset_that_fits(read):
    with pytest.raises(UsageError, match=r"every row has 4 cells.*--config vggsound_full"):
        read("--a,1,people marching,test\n--b,30,car engine starting,train\n", "vggsound")


def test_spans_can_become_clips(read):
    content = json.loads(json.dumps(ACTIVITYNET))
    content["database"]["-a"]["annotations"].insert(1, {"segment": [5, 5], "label": "Rowing"})
    manifest = read(json.dumps(content), "activitynet", spans_as="clips", split="all")
    assert [(row.id, row.start_us, row.end_us, row.labels, row.segments, row.position) for row in manifest.rows] == [
        ("-a_0", S // 2, 2 * S, ("Rowing",), (), 0),
        ("-a_2", 3 * S, 4_250_000, ("Diving",), (), 1),
    ]
    backward, empty = manifest.warnings
    assert "1 of the spans do not end after they start" in backward
    assert "entry 2: this row has no span" in empty


def test_equal_spans_of_one_row_become_clips_with_ids_of_their_own(read):
    rows = read('{"video_path": "a", "t": [[1, 2], [1, 2], [1, 2]]}', span_columns="t", spans_as="clips").rows
    assert len({row.id for row in rows}) == 3


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ('{"video_path": "a", "t": [[1, 2], [3, 4]], "what": "x"}', {"span_columns": "t"}),
        ('{"video_path": "a", "s": [1, 3], "e": [2, "0:04"], "what": ["x", ["x"]]}', {"span_columns": "s,e"}),
        ('video_path,t,what\na,"[(1, 2), (3, 4)]",x\n', {"span_columns": "t"}),
        (
            "video_path,t,what\na,1-2 | 3-4,x\n",
            {"span_columns": "t", "span_format": "{start}-{end}", "span_separator": "|"},
        ),
        ("video_path,start,end,what\na,1,2,x\na,3,4,x\n", {"span_columns": "start,end", "merge_rows": True}),
        ('{"video_path": "a", "t": [[25, 50], [75, 100]], "what": "x"}', {"span_columns": "t", "time_rate": 25}),
    ],
)
def test_spans_are_the_same_however_they_are_written(read, content, settings):
    (row,) = read(content, span_label_column="what", **settings).rows
    assert (spans(row), row.start_us, row.end_us) == ([(1, 2, "x", ""), (3, 4, "x", "")], 0, None)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"t": [[1, 2], [3, 4]], "what": ["x"]}, "what has 1 values, but t has 2"),
        ({"t": [[1, 2, 3]]}, "t '[1, 2, 3]' must hold 2 numbers"),
        ({"t": [[1, "soon"]]}, "t: the end 'soon' is not a time"),
        ({"t": [[None, 2]]}, "t: the start '' is not a time"),
        ({"t": [{"from": 1}]}, "t holds an object"),
        ({"b": [0.5, 0.1, 0.2, 0.9]}, "has no area when read as xyxy. Check --box_format"),
        ({"b": [10, 10, 90, 90]}, "--box_units pixels"),
        ({"b": [0, 0, None, 1]}, "lacks a number"),
        ({"b": [0, 0, 1, 1], "who": "Ann"}, "who 'Ann' is not a whole number"),
    ],
)
def test_a_malformed_annotation_fails_its_row_and_says_where(read, members, cause):
    content = [{"video_path": "a", "t": [], "what": [], "b": [], "who": []}, {"video_path": "b"} | members]
    settings = {"span_columns": "t", "span_label_column": "what", "box_columns": "b", "box_track_column": "who"}
    good, bad = read(json.dumps(content), **settings).rows
    assert good.problem is None
    assert "train.csv, entry 2: " in bad.problem
    assert cause in bad.problem


@pytest.mark.parametrize(
    ("box_format", "cell"),
    [("xyxy", "10-20-50-80"), ("yxyx", "20 10 80 50"), ("xywh", "[10, 20, 40, 60]"), ("cxcywh", "30,50,40,60")],
)
def test_a_box_is_the_same_in_each_format(read, box_format, cell):
    (row,) = read(f'video_path,b\na,"{cell}"\n', box_columns="b", box_format=box_format, box_units="pixels").rows
    assert (edges(row), row.boxes[0].time_us) == ([(10, 20, 50, 80)], None)


def test_boxes_inside_frames_share_their_frames_time(read):
    box = [0, 0, 1, 1]
    frames = [{"n": 5, "seen": [{"b": box, "id": 1}, {"b": box, "id": 2}]}, {"n": 10, "seen": [{"b": box, "id": 2}]}]
    settings = {"box_columns": "f.seen.b", "box_track_column": "f.seen.id", "box_time_column": "f.n", "time_rate": 10}
    (row,) = read(json.dumps({"video_path": "a", "f": frames}), **settings).rows
    assert [(box.time_us, box.track) for box in row.boxes] == [(S // 2, 1), (S // 2, 2), (S, 2)]


def test_a_key_time_near_the_start_gives_a_shorter_clip(read):
    (row,) = read("video_path,t\na,0.5\n", key_time_column="t", clip_seconds=3).rows
    assert (row.start_us, row.end_us) == (0, 2 * S)


def test_frame_numbers_count_at_each_rows_own_rate(read):
    content = "video_path,start,end,fps\na,50,75,25\nb,30000,60000,29.97\nc,1,2,\nd,0:01,0:02,25\n"
    rows = read(content, time_rate="fps").rows
    assert [(row.start_us, row.end_us) for row in rows[:2]] == [(2 * S, 3 * S), (1001 * S, 2002 * S)]
    assert "fps '' is not a number of frames a second" in rows[2].problem
    assert "'0:01' is not a frame number" in rows[3].problem


def test_merged_rows_have_all_labels_and_captions_and_the_first_id(read):
    content = "id,video_path,start,label,caption\nk,a,0,x,one\nl,b,0,x,two\nk,a,0.0,y,three\nm,a,0,x,\nn,a,1,z,four\n"
    rows = read(content, merge_rows=True).rows
    assert [(row.id, row.position, row.labels, row.captions) for row in rows] == [
        ("k", 0, ("x", "y"), ("one", "three")),
        ("l", 1, ("x",), ("two",)),
        ("n", 2, ("z",), ("four",)),
    ]


def test_values_that_differ_between_merged_rows_are_not_lost_in_silence(read):
    content = "video_path,mos\na,1\na,2\n"
    assert "differ in 'mos'" in read(content, merge_rows=True, number_columns="mos").rows[0].problem
    assert "differ in 'mos'" in read(content, merge_rows=True, context_columns="mos").warnings[0]
    kept = read(content, merge_rows=True, number_columns="mos", list_columns="mos")
    assert kept.rows[0].numbers == (("mos", (1, 2)),)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"box_columns": "b", "video_filter": "hflip", "decoder": "ffmpeg"}, "can't follow what video_filter does"),
        ({"box_columns": "a,b"}, "1 or 4 column names"),
        ({"box_label_column": "b"}, "box_label_column needs box_columns"),
        ({"spans_as": "clips"}, "spans_as needs span_columns"),
        ({"key_time_column": "b"}, "needs clip_seconds"),
        ({"key_time_column": "b", "clip_seconds": 1, "trimmed": True}, "not both"),
        ({"span_columns": "b", "span_format": "{label} {start}"}, "with {start} and {end}"),
        ({"context_columns": "b", "number_columns": "b"}, "stored as 'b'"),
        ({"subtitles": "{name}.srt"}, "no column 'name'.*--subtitles"),
        ({"time_rate": "0"}, "frames a second"),
        ({"encoding": "rot13"}, "name of a text encoding"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(read, settings, message):
    with pytest.raises(UsageError, match=message):
        read("video_path,b\na,1\n", **settings)


@pytest.mark.parametrize(
    ("root", "path", "location", "shown"),
    [
        ("/videos", "b.mp4", "/videos/b.mp4", "b.mp4"),
        ("/videos", "/other/b.mp4", "/other/b.mp4", "/other/b.mp4"),
        ("https://host.invalid/set?key=1", "b c.mp4", "https://host.invalid/set/b%20c.mp4?key=1", "b c.mp4"),
        (
            "/videos",
            "https://host.invalid/b.mp4?key=1",
            "https://host.invalid/b.mp4?key=1",
            "https://host.invalid/b.mp4",
        ),
    ],
)
def test_a_rows_location_follows_its_replaced_path(read, root, path, location, shown):
    row = row_finisher(root, {})(read("video_path\na.mp4\n").rows[0], {})
    changed = dataclasses.replace(dataclasses.replace(row, video_path=path), caption="new")
    assert (changed.location, changed.video_path, changed.captions) == (location, shown, ("new",))
    assert dataclasses.replace(row, video_path="b.mp4", location="/mine.mp4").location == "/mine.mp4"
