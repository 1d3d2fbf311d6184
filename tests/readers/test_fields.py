"""Features and annotations follow the window, the crop and the flip, in every shard reader."""

import json
import shutil

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from clipshard import Dataset, UsageError
from clipshard.readers import tf_data
from clipshard.readers.pytorch import ClipDataset, collate
from support.annotated import build_annotated, build_sounds
from support.videos import chirp

COLUMN = {"kind": "python", "function": "support.annotated:square_columns", "name": "column", "runs_by": "frame"}
TABLES = ["segments", "boxes", "subtitles"]


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    features = ["log_mel", {"kind": "optical_flow", "name": "flow"}, COLUMN]
    return build_annotated(tmp_path_factory.mktemp("rich"), features=features)


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    return build_sounds(tmp_path_factory.mktemp("sounds"))


def white_box(frame):
    rows, columns = np.nonzero(frame.min(axis=2) > 190)
    return [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]


def test_features_come_unasked_and_columns_by_their_names(reader, rich):
    usual = reader(rich, "train")()["long"]
    assert set(usual) == {"id", "frames", "timestamps", "audio", "label", "caption", "log_mel", "flow", "column"}
    assert (usual["log_mel"].shape, usual["flow"].shape) == ((198, 64), (19, 96, 160, 2))
    item = reader(rich, "train", keys=["id", "who", "mos", "captions"])()["long"]
    assert item == {"id": "long", "who": "said", "mos": 3.5, "captions": ["one", "said"]}


def test_context_columns_are_read_from_a_split_that_is_too_old_to_declare_them(rich, tmp_path):
    described = shutil.copytree(rich, tmp_path / "out") / "_meta/train.json"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"fields": []}))
    assert list(Dataset(tmp_path / "out", "train", keys="who")) == [{"who": "said"}, {"who": "nobody"}]


def test_features_follow_the_window_and_are_padded(reader, rich):
    whole = {item["id"]: item["log_mel"] for item in Dataset(rich, "train")}
    items = reader(rich, "train", keys=["id", "column", "log_mel", "flow"], num_frames=4, stride=2, pad="zeros")()
    assert items["long"]["column"][:, 0].tolist() == [38, 44, 50, 56]
    np.testing.assert_array_equal(items["long"]["log_mel"], whole["long"][60:140])
    assert items["bare"]["column"][:, 0].tolist() == [20, 26, 32, 0]
    np.testing.assert_array_equal(items["bare"]["log_mel"], np.pad(whole["bare"], ((0, 32), (0, 0))))
    assert items["bare"]["flow"].any(axis=(1, 2, 3)).tolist() == [True, True, False]


def test_segments_and_subtitles_are_cut_to_the_window(reader, rich):
    item = reader(rich, "train", keys=["id", *TABLES], num_frames=6)()["long"]
    segments, subtitles = item["segments"], item["subtitles"]
    assert (segments["start_us"].tolist(), segments["end_us"].tolist()) == ([1_000_000], [1_300_000])
    assert (segments["label_name"], segments["label"].tolist()) == (["said"], [Dataset(rich, "train").labels["said"]])
    assert (subtitles["start_us"].tolist(), subtitles["end_us"].tolist()) == ([700_000], [900_000])
    assert subtitles["text"] == ["said"]


def test_boxes_and_flow_follow_a_random_resized_crop_and_a_flip(rich):
    options = {"num_frames": 3, "crop": (40, 64), "scale": (0.3, 1), "flip": True, "augment": True}
    dataset, directions = Dataset(rich, "train", keys=["frames", "boxes", "flow"], **options), set()
    for seed in range(12):
        item = dataset.sample(0, np.random.default_rng(seed))
        boxes = item["boxes"]["box"] * (40, 64, 40, 64)
        assert item["boxes"]["frame"].tolist() == [0, 1, 2]
        np.testing.assert_allclose(boxes, [white_box(frame) for frame in item["frames"]], atol=1.5)
        # An edge that the crop has cut stays put, so the one that moved further tells how far the square went.
        moved = max((boxes[1] - boxes[0])[[1, 3]], key=abs)
        np.testing.assert_allclose(np.median(item["flow"][0], axis=(0, 1)), (moved, 0), atol=0.3)
        directions.add(np.sign(moved))
    assert directions == {-1, 1}


def test_each_view_has_only_the_boxes_that_show_in_it(reader, rich):
    item = reader(rich, "train", keys=["id", "boxes"], num_frames=2, crop=(96, 60), views=(2, 2))()["long"]
    assert item["boxes"]["frame"].tolist() == [[0, 1], [-1, -1], [-1, -1], [0, 1]]
    assert item["boxes"]["label_name"] == [["said"] * 2, [""] * 2, [""] * 2, ["said"] * 2]
    np.testing.assert_allclose(item["boxes"]["box"][3, 1] * (96, 60, 96, 60), (30, 0, 60, 7), atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"num_frames": 8, "views": (2, 1)}], ids=["whole", "views"])
def test_collate_and_tf_data_make_the_same_batches(rich, options):
    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        array = value.numpy() if hasattr(value, "numpy") else np.array(value)
        return array.astype(str).tolist() if array.dtype.kind in "OU" else array

    options = options | {"keys": [*TABLES, "captions", "label", "length", "column", "log_mel", "mos"]}
    (batch,) = DataLoader(ClipDataset(rich, "train", **options), 2, collate_fn=collate)
    (other,) = tf_data.load(rich, "train", batch_size=2, **options)
    np.testing.assert_equal(plain(batch), plain(other))
    assert batch["captions"] == [["one", "said"], ["", ""]]
    assert torch.all(batch["boxes"]["frame"][1] == -1)
    assert not batch["boxes"]["box"][1].any()


def test_a_split_of_sound_counts_the_rows_of_its_feature(reader, sounds):
    whole = reader(sounds, "train")()["loud"]
    assert set(whole) == {"id", "audio", "label", "caption", "log_mel"}
    items = reader(sounds, "train", keys=["id", "log_mel", "audio", "length"], num_frames=100, pad="zeros")()
    np.testing.assert_array_equal(items["loud"]["log_mel"], whole["log_mel"][49:149])
    np.testing.assert_allclose(items["loud"]["audio"], chirp(0.49, 16000, 16000), atol=1e-3)
    assert (items["loud"]["length"], items["quiet"]["length"], items["quiet"]["log_mel"].shape) == (100, 98, (100, 64))


def test_num_frames_on_sound_means_the_same_whatever_the_keys(reader, sounds):
    item = reader(sounds, "train", keys=["id", "audio", "length"], num_frames=100)()["loud"]
    np.testing.assert_allclose(item["audio"], chirp(0.49, 16000, 16000), atol=1e-3)
    assert item["length"] == 100


def test_a_split_of_sound_counts_samples_if_it_has_no_feature(tmp_path):
    item = Dataset(build_sounds(tmp_path, features=[], shuffle_csv=False), "train", num_frames=8000)[0]
    np.testing.assert_allclose(item["audio"], chirp(0.75, 8000, 16000), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": 8}, "stores no frames"),
        ({"keys": "frames"}, "has no 'frames'"),
        ({"keys": "audio", "stride": 2}, "stride"),
        ({"keys": "audio", "num_frames": 16000}, "counts the rows of log_mel, 100 a second"),
    ],
)
def test_what_a_split_of_sound_lacks_is_refused(sounds, options, message):
    with pytest.raises(UsageError, match=message):
        Dataset(sounds, "train", **options)


def test_a_split_of_features_alone_gives_rows_of_frames_that_it_does_not_store(tmp_path):
    out = build_annotated(tmp_path, features=[COLUMN], frame_format="none", decode_audio=False)
    long, bare = Dataset(out, "train", keys=["column", "length"], num_frames=10, sampling="segments", pad="zeros")
    assert (long["column"][:, 0].tolist(), long["length"]) == (list(range(23, 80, 6)), 10)
    assert (bare["column"][:, 0].tolist(), bare["length"]) == ([20, 23, 26, 29, 32, 0, 0, 0, 0, 0], 5)
    assert "frames" not in Dataset(out, "train")[0]
