"""Datasets that earlier releases wrote open whole. Never regenerate the ones in `data/`: add to them.

In `format1`, video n shows the numbers from 100 n on at 30 frames a second, and only `v0.mp4` has sound.
The others are built from the same kind of videos, each with its `config.yaml`. `format3` has two versions, and an
index in parts. In `format4` every record has an outline, though all are small. `format5` has conversations,
and `format6` stereo sound and a box on a picture whose bars were cropped.
"""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import clipshard
from clipshard.pipeline import build
from support.datasets import examples, frame_numbers, run, shard_bytes
from support.decoding import lag_and_gain
from support.raw_footage import SOURCES
from support.videos import number_of

FORMAT_1 = Path(__file__).parent / "data" / "format1"
FORMAT_2 = Path(__file__).parent / "data" / "format2"
FORMAT_3 = Path(__file__).parent / "data" / "format3"
FORMAT_4 = Path(__file__).parent / "data" / "format4"
FORMAT_5 = Path(__file__).parent / "data" / "format5"
FORMAT_6 = Path(__file__).parent / "data" / "format6"
FUNCTIONS = Path(__file__).parent / "data" / "format2_functions"
PACKED = Path(__file__).parent / "data" / "format2_packed"


@pytest.mark.parametrize("split", ["train", "packed"])
def test_format_1_opens_whole(split):
    items = {item["id"]: item for item in clipshard.Dataset(FORMAT_1 / "out", split)}
    assert {key: [number_of(frame) for frame in item["frames"]] for key, item in items.items()} == {
        "a": [0, 15],
        "b": [15, 30, 45],
        "c": [100, 115, 130, 145],
    }
    assert {key: np.ravel(item["label"]).tolist() for key, item in items.items()} == {"a": [1], "b": [0, 1], "c": [0]}
    assert items["a"]["caption"] == "Un café"
    assert lag_and_gain(items["b"]["audio"], 0.5, 4000) == pytest.approx((0, 1), abs=0.05)
    assert (len(items["c"]["audio"]), items["c"]["audio"].any()) == (8000, False)


def test_format_1_verifies_and_parses_in_tensorflow():
    assert run("verify", FORMAT_1 / "out", "--deep").returncode == 0
    assert frame_numbers(examples(FORMAT_1 / "out")["b"]) == [15, 30, 45]


def test_a_rebuild_keeps_the_records_of_format_1_whose_videos_are_gone(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "copy")
    (folder / "gone.mp4").touch()  # With no file at all under a new root, the root would be taken for wrong.
    found = build(folder / "train.csv", folder / "out", folder / "config.yaml")
    assert (found["last_run"]["reused"], shard_bytes(folder / "out")) == (3, shard_bytes(FORMAT_1 / "out"))


@pytest.mark.parametrize(
    ("split", "numbers"),
    [("train", {"a": [0, 15], "b": [115, 130, 145]}), ("png", {"b": [115, 130, 145]}), ("copy", {"a": [*range(30)]})],
)
def test_format_2_opens_whole(split, numbers):
    items = clipshard.Dataset(FORMAT_2 / "out", split)
    assert {item["id"]: [number_of(frame) for frame in item["frames"]] for item in items} == numbers


def test_format_2_has_its_annotations_features_and_sound():
    item = clipshard.Dataset(FORMAT_2 / "out", "train", keys=["mos", "segments", "boxes", "log_mel", "audio"])[0]
    assert (item["mos"], item["log_mel"].shape) == (3.5, (98, 64))
    assert (list(item["segments"]["start_us"]), item["segments"]["label_name"]) == ([250_000], ["walk"])
    assert item["boxes"]["box"].tolist() == [[0.5, 0.25, 1, 0.75]] * 2
    assert lag_and_gain(item["audio"], 0, 4000) == pytest.approx((0, 1), abs=0.05)
    assert run("verify", FORMAT_2 / "out", "--deep").returncode == 0


def test_a_rebuild_keeps_the_records_of_format_2_whose_videos_are_gone(tmp_path):
    folder = shutil.copytree(FORMAT_2, tmp_path / "copy")
    (folder / "v0.mp4").touch()
    found = build(folder / "train.csv", folder / "out", folder / "config.yaml")
    assert (found["last_run"]["reused"], found["num_dropped"], found["format_version"]) == (2, 1, 6)
    assert shard_bytes(folder / "out") == shard_bytes(FORMAT_2 / "out")


def test_a_rebuild_keeps_format_2s_features_of_gone_videos_until_their_function_is_edited(tmp_path, monkeypatch):
    """The release built it with the preset `clip_features`, which cropped. It stores features alone."""
    folder = shutil.copytree(FUNCTIONS, tmp_path / "copy")
    monkeypatch.chdir(folder)
    Path("v0.mp4").touch()

    def rebuild():
        return build("train.csv", "out", ["clip_features", "config.yaml"])

    for _ in range(2):
        found = rebuild()
        assert (found["last_run"]["vanished"], found["num_dropped"], found["num_failed"]) == (2, 1, 0)
        assert shard_bytes("out") == shard_bytes(FUNCTIONS / "out")
    Path("released.py").write_text(Path("released.py").read_text().replace("GAIN = 2", "GAIN = 33"))
    with pytest.raises(clipshard.BuildError, match="would be lost"):
        rebuild()


def test_a_rebuild_scales_the_packed_frames_that_format_2s_release_left_at_a_transforms_size(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PACKED, tmp_path / "copy"))
    Path("v0.mp4").touch()  # Under this new root it passes for another video, which the rate must allow.
    (before,) = clipshard.Dataset("out", "train")
    runs = [build("train.csv", "out", ["packed", "config.yaml"], max_removed_rate=1)["last_run"] for _ in range(2)]
    (after,) = clipshard.Dataset("out", "train")
    assert (before["frames"].shape, after["frames"].shape) == ((2, 16, 32, 3), (2, 32, 32, 3))
    assert np.array_equal(after["frames"], [cv2.resize(frame, (32, 32)) for frame in before["frames"]])
    assert np.array_equal(after["audio"], before["audio"])
    assert after["python"] == pytest.approx(2 * after["frames"].mean())
    assert [each["computed"]["python"] for each in runs] == [1, 0]
    assert run("verify", "out", "--deep").returncode == 0


@pytest.mark.parametrize(("version", "added"), [(None, {"e": [30, 45]}), (1, {})])
def test_format_3_opens_whole_in_both_its_versions(version, added):
    items = list(clipshard.Dataset(FORMAT_3 / "out", "train", version=version, keys=["id", "frames", "mos", "log_mel"]))
    numbers = {item["id"]: [number_of(frame) for frame in item["frames"]] for item in items}
    assert numbers == {"a": [0, 15], "b": [115, 130, 145]} | added
    assert (items[0]["mos"], items[0]["log_mel"].shape) == (3.5, (98, 64))


def test_format_3_verifies_rebuilds_without_its_videos_and_restores(tmp_path):
    folder = shutil.copytree(FORMAT_3, tmp_path / "copy")
    assert run("verify", folder / "out", "--deep").returncode == 0
    (folder / "gone.mp4").touch()
    found = build(folder / "train.csv", folder / "out", folder / "config.yaml", keep_versions=2)
    assert (found["last_run"]["reused"], found["num_dropped"], found["num_failed"]) == (3, 1, 1)
    assert shard_bytes(folder / "out") == shard_bytes(FORMAT_3 / "out")
    assert run("restore", folder / "out", "--split=train", "--version=1").returncode == 0
    assert list(examples(folder / "out")) == ["a", "b"]


def test_format_4_opens_whole_and_in_part():
    whole, windows = (list(clipshard.Dataset(FORMAT_4 / "out", "train", num_frames=count)) for count in (None, 1))
    numbers = [
        {item["id"]: [number_of(frame) for frame in item["frames"]] for item in items} for items in (whole, windows)
    ]
    assert numbers == [{"a": [0, 15], "b": [115, 130, 145], "e": [30, 45]}, {"a": [0], "b": [130], "e": [30]}]
    assert lag_and_gain(windows[2]["audio"], 1, 4000) == pytest.approx((0, 1), abs=0.05)
    assert np.array_equal(windows[0]["log_mel"], whole[0]["log_mel"][:50])
    assert np.array_equal(
        clipshard.Dataset(FORMAT_4 / "out", "train", keys=["log_mel"])[1]["log_mel"], whole[1]["log_mel"]
    )


def test_format_4_verifies_and_rebuilds_without_its_videos(tmp_path):
    folder = shutil.copytree(FORMAT_4, tmp_path / "copy")
    assert run("verify", folder / "out", "--deep").returncode == 0
    (folder / "gone.mp4").touch()
    assert build(folder / "train.csv", folder / "out", folder / "config.yaml")["last_run"]["reused"] == 3
    assert shard_bytes(folder / "out") == shard_bytes(FORMAT_4 / "out")


def test_format_5_opens_whole_verifies_and_rebuilds_without_its_videos(tmp_path):
    items = clipshard.Dataset(FORMAT_5 / "out", "train", each="conversation")
    assert [([each["content"] for each in item["conversation"]], number_of(item["frames"][1])) for item in items] == [
        (["<video>Who?", "Un café"], 15),
        (["Be brief.", "Why?"], 15),
        (["When?", "Now."], 115),
    ]
    folder = shutil.copytree(FORMAT_5, tmp_path / "copy")
    assert run("verify", folder / "out", "--deep").returncode == 0
    (folder / "gone.mp4").touch()
    assert build(folder / "train.jsonl", folder / "out", ["chat", folder / "config.yaml"])["last_run"]["reused"] == 2
    assert shard_bytes(folder / "out") == shard_bytes(FORMAT_5 / "out")


def test_format_6_opens_whole_verifies_and_rebuilds_without_its_videos(tmp_path):
    (item,) = clipshard.Dataset(FORMAT_6 / "out", "train", keys=["frames", "audio", "boxes"])
    assert [SOURCES["letterboxed"].number_in(frame) for frame in item["frames"]] == [0, 12, 25]
    assert lag_and_gain(item["audio"][:, 0], 0, 4000) == pytest.approx((0, 1), abs=0.05)
    assert lag_and_gain(-item["audio"][:, 1], 0, 4000) == pytest.approx((0, 0.25), abs=0.02)
    assert item["boxes"]["box"][0] == pytest.approx([0.25, 0.2, 0.75, 0.8])
    folder = shutil.copytree(FORMAT_6, tmp_path / "copy")
    assert run("verify", folder / "out", "--deep").returncode == 0
    (folder / "gone.mp4").touch()
    found = build(folder / "train.csv", folder / "out", folder / "config.yaml")
    assert (found["last_run"]["reused"], found["dropped"]) == (1, {"frame_counts": 1})
    assert shard_bytes(folder / "out") == shard_bytes(FORMAT_6 / "out")


@pytest.mark.parametrize(("data", "video"), [(FORMAT_1, "gone.mp4"), (FORMAT_2, "v0.mp4")], ids=["1", "2"])
def test_a_rebuild_keeps_an_earlier_format_as_version_1(tmp_path, data, video):
    folder = shutil.copytree(data, tmp_path / "copy")
    (folder / video).touch()
    reader = clipshard.Dataset(folder / "out", "train")
    assert build(folder / "train.csv", folder / "out", folder / "config.yaml", num_shards=5)["version"] == 2
    assert [item["id"] for item in reader] == list(examples(data / "out"))
    assert run("restore", folder / "out", "--split=train").returncode == 0
    assert (shard_bytes(folder / "out"), run("verify", folder / "out").returncode) == (shard_bytes(data / "out"), 0)
