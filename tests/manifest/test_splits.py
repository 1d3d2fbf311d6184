"""Lists that hold the rows of several splits."""

import json
import re
import shlex

import pandas as pd
import pytest

from clipshard.errors import UsageError
from clipshard.manifest.data_frame import to_parquet
from clipshard.pipeline import build

MIXED = pd.DataFrame({"video_path": ["a.mp4", "b.mp4", "c.mp4"], "split": ["train", "test", "val"], "cc": [1, 1, 0]})


def listing(column, *values):
    return f"video_path,{column}\n" + "".join(f"{number}.mp4,{value}\n" for number, value in enumerate(values))


def paths(manifest):
    return [row.video_path for row in manifest.rows]


@pytest.mark.parametrize(
    ("column", "values", "split"),
    [
        ("split", ["train", "test"], "train"),
        ("SPLIT", ["a", "b"], "a"),
        ("split", ["train", ""], "train"),
        ("Subset", ["training", "validation"], "training"),
        ("partition", ["0", "1", "2"], "partition_0"),
        ("Set", ["TRAIN", "DEV"], "TRAIN"),
        ("Data Split", ["balanced_train", "eval"], "balanced_train"),
        ("fold", ["trainset", "testA", "extra"], "trainset"),
        ("Usage", ["Training", "PublicTest"], "Training"),
        ("is_train", ["0", "1"], "is_train_0"),
    ],
)
def test_several_splits_are_refused_with_a_filter_that_builds_one(read, column, values, split):
    content = listing(column, *values)
    with pytest.raises(UsageError, match="holds the splits") as caught:
        read(content)
    (condition,) = shlex.split(re.search(r"--row_filter (.*)\. To build", str(caught.value))[1])
    manifest = read(content, row_filter=condition)
    assert (paths(manifest), manifest.split) == (["0.mp4"], split)
    assert len(read(content, split="all").rows) == len(values)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("split", ["train", "Train"]),
        ("split", ["12.5", "1:30"]),
        ("subset", ["indoor", "outdoor"]),
        ("set", ["1", "2", "3"]),
        ("set", ["kitchen", "train station"]),
        ("mode", ["train", "bus", "car"]),
        ("fold", ["1", "2"]),
        ("partition", ["2024-01", "2024-02"]),
    ],
)
def test_a_column_that_holds_something_else_stops_nothing(read, column, values):
    manifest = read(listing(column, *values))
    assert (len(manifest.rows), manifest.split, manifest.warnings) == (len(values), "train", ())


def test_the_labels_are_no_splits(read):
    assert len(read(listing("type", "train", "test"), label_column="type").rows) == 2


@pytest.mark.parametrize(
    "content",
    [MIXED.to_json(orient="records"), MIXED.to_json(orient="records", lines=True), MIXED.to_json(), to_parquet(MIXED)],
    ids=["array", "lines", "columns", "parquet"],
)
def test_every_form_of_list_is_refused(read, content):
    with pytest.raises(UsageError, match="'test', 'train', 'val'"):
        read(content)


def test_a_data_frame_with_several_splits_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds the splits"):
        build(MIXED, tmp_path / "out")


@pytest.mark.parametrize(("name", "split"), [("train.csv", "val"), ("k400_train.csv", "val"), ("mine.csv", "mine")])
def test_rows_that_are_held_out_do_not_go_into_a_split_for_training(read, name, split):
    assert read(MIXED[2:].to_csv(), name=name).split == split
    assert read(MIXED.to_csv(), name=name, row_filter="cc=0").split == split


@pytest.mark.parametrize(
    ("row_filter", "message"), [("cc=1", "splits 'test', 'train',"), ("split=train,split=val", "'train', 'val',")]
)
def test_a_filter_that_leaves_other_splits_rows_is_refused(read, row_filter, message):
    with pytest.raises(UsageError, match=message):
        read(MIXED.to_csv(index=False), row_filter=row_filter)


def test_a_filter_chooses_among_several_ways_to_split(read):
    content = listing("split_1,split_2", "train,train", "train,test", "test,train")
    manifest = read(content, name="all.csv", row_filter="split_1=train")
    assert (paths(manifest), manifest.split) == (["0.mp4", "1.mp4"], "train")


def test_a_splits_number_does_not_pick_its_training_rows(read):
    with pytest.raises(UsageError, match="the column 'set'"):
        read(listing("split,set", "1,train", "1,test", "2,train"), row_filter="split=1")


@pytest.mark.parametrize(
    ("preset", "content"),
    [
        ("kinetics", "youtube_id,time_start,time_end,split\na,0,10,train\nb,0,10,val\n"),
        ("vggsound_full", "a,1,marching,test\nb,30,singing,train\n"),
        ("dfdc", '{"a.mp4": {"split": "train", "original": null}, "b.mp4": {"split": "test"}}'),
        (
            "activitynet",
            '{"database": {"a": {"subset": "training", "annotations": []}, "b": {"subset": "testing"}}}',
        ),
    ],
)
def test_presets_do_not_mix_splits(read, preset, content):
    with pytest.raises(UsageError, match="holds the splits"):
        read(content, preset)


@pytest.mark.parametrize(
    "videos",
    [
        [{"id": 1, "video_id": "video0", "split": "train"}, {"id": 0, "video_id": "video1", "split": "validate"}],
        [{"id": "video0", "split": "train"}, {"id": "video1", "split": "validate"}],
        {"video0": {"split": "train"}, "video1": {"split": "validate"}},
    ],
)
def test_splits_that_are_listed_apart_from_the_rows_are_heeded(read, videos):
    said = [("video1", "a"), ("video0", "b"), ("video1", "c")]
    sentences = [{"id": n, "video_id": video, "caption": caption} for n, (video, caption) in enumerate(said)]
    content = json.dumps({"info": {"year": "2016"}, "videos": videos, "sentences": sentences})
    with pytest.raises(UsageError, match="'train', 'validate'"):
        read(content, "msrvtt", rows_key="sentences")
    manifest = read(content, "msrvtt", rows_key="sentences", row_filter="split=validate")
    assert [(row.video_path, row.captions) for row in manifest.rows] == [("video1", ("a", "c"))]
    assert manifest.split == "validate"
