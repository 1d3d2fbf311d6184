import json
import re
import subprocess
import sys

import av
import numpy as np
import pytest

from support.datasets import failures, shards
from support.videos import chirp, colour_error, number_of


def test_json_gives_counts_labels_shapes_and_failures(command, dataset):
    found = json.loads(command("inspect", dataset, "--json").out)["splits"]
    train = found["train"]
    assert [(name, s["num_examples"], s["num_failed"]) for name, s in found.items()] == [("train", 5, 2), ("val", 2, 0)]
    assert train["size"] == sum(shard.stat().st_size for shard in shards(dataset))
    assert (train["seconds"], train["label_counts"]["cat"], train["label_counts"]["dog"]) == (6, 3, 1)
    assert found["val"]["label_counts"]["dog"] == 0
    assert train["shape"] == {
        "frames": [10, 20],
        "height": [96, 96],
        "width": [160, 160],
        "num_samples": [48000, 96000],
        "audio_channels": [1, 1],
    }
    keys = {key["key"]: key for key in train["keys"]}
    assert (keys["image/encoded"]["where"], keys["image/encoded"]["steps"]) == ("list", [10, 20])
    assert keys["caption/string"]["records"] == 2
    rows = {group["reason"]: [example["row"] for example in group["examples"]] for group in train["failures"]}
    assert rows == {"missing": ["5"], "start_past_end": ["6"]}


def test_tables_show_splits_settings_keys_labels_and_advice(command, dataset):
    out = command("inspect", dataset).out
    for line in (
        r"train +5 +2 +3 +2 ",
        r"decode_audio +true",
        r"image/timestamp +list +int64 +\[10..20, 1\]",
        "cat +3",
    ):
        assert re.search(rf"^  {line}", out, re.MULTILINE), line
    assert "1 failed as missing. Check the path" in out
    assert "train" not in command("inspect", dataset, "--split", "val").out.replace(str(dataset.parent), "")


@pytest.mark.parametrize("flags", [[], ["--json"], ["--id", "e"], ["--id", "e", "--json"]])
def test_control_characters_are_spelled_out(command, dataset, flags):
    out = command("inspect", dataset, *flags).out
    assert "u202e" in out
    assert out.replace("\n", "").isprintable()


def test_the_failures_file_holds_no_formula_and_no_control_character(dataset):
    assert failures(dataset)[0]["video_path"] == r"'=gone\x1b[2J.mp4"


def test_a_damaged_split_is_named_and_the_others_are_shown(command, copy):
    (copy / "_meta/val.index.parquet").write_bytes(b"rubbish")
    result = command("inspect", copy, "--json")
    assert (result.status, list(json.loads(result.out)["splits"])) == (1, ["train"])
    assert "val.index.parquet is damaged" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--id", "nope"], "has the id 'nope'"),
        (["--id", "a"], "is in 'train', 'val'. Pass --split"),
        (["--export", "x.mp4"], "--export needs --id"),
        (["--id", "b", "--export", "x.gif"], "must end in .mp4"),
    ],
)
def test_a_wrong_call_names_its_cause(command, dataset, flags, message):
    result = command("inspect", dataset, *flags)
    assert result.status == 2
    assert message in result.err


def played(path):
    with av.open(str(path)) as file:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]
        return frames, float(file.streams.video[0].duration * file.streams.video[0].time_base), len(file.streams.audio)


def test_an_export_plays_the_clips_frames_and_sound_at_their_times(command, dataset, tmp_path):
    assert command("inspect", dataset, "--id", "a", "--split", "train", "--export", tmp_path / "a.mp4").status == 0
    frames, seconds, _ = played(tmp_path / "a.mp4")
    assert [number_of(image) for _, image in frames] == list(range(30, 90, 3))
    assert [time for time, _ in frames] == pytest.approx(np.arange(20) / 10)
    assert seconds == pytest.approx(2)
    assert colour_error(frames[0][1]) < 8
    with av.open(str(tmp_path / "a.mp4")) as file:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert np.corrcoef(sound[:96000], chirp(1, 96000, 48000))[0, 1] > 0.98


def test_a_packed_record_with_odd_sides_and_repeated_frames_exports(command, packed, tmp_path):
    assert command("inspect", packed, "--id", "p", "--export", tmp_path / "p.mp4").status == 0
    frames, seconds, sound_tracks = played(tmp_path / "p.mp4")
    assert [number_of(image) for _, image in frames] == [0, 1, 2]
    assert (frames[0][1].shape, seconds, sound_tracks) == ((66, 98, 3), pytest.approx(0.1), 0)


def test_an_export_replaces_only_an_export_unless_told_to(command, dataset, tmp_path):
    target = tmp_path / "mine.mp4"
    target.write_bytes(b"my wedding")
    words = ("inspect", dataset, "--export", target, "--id")
    assert (command(*words, "b").status, target.read_bytes()) == (2, b"my wedding")
    assert command(*words, "b", "--overwrite").status == 0
    assert command(*words, "v").status == 0
    assert number_of(played(target)[0][0][1]) == 90


def test_inspect_and_report_import_neither_beam_nor_tensorflow(copy):
    script = f"""
import sys
from clipshard.pipeline.cli import run
out = {str(copy)!r}
for words in (["inspect", out], ["inspect", out, "--id=b", f"--export={{out}}.mp4"], ["report", out]):
    assert run(words) == 0
print("loaded:", sorted({{"apache_beam", "tensorflow", "jinja2"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("loaded: ['jinja2']\n")
