"""From a folder of raw videos and captions to a trainer's folder."""

import json
import shutil

import av
import numpy as np
import pytest

from clipshard import UsageError
from clipshard.manifest.read import read_manifest
from clipshard.manifest.scan import scan
from clipshard.pipeline import build, cli
from clipshard.settings import Settings
from support.archives import pack
from support.datasets import description, run, write_manifest
from support.decoding import lag_and_gain
from support.raw_footage import GAINS, SOURCES
from support.videos import chirp, make_video, number_of

SMALL = ["--size_buckets=64x96,96x64", "--keep=frames > 0", "--nosplit_shots"]


def lines(folder):
    return [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]


def heard(path):
    with av.open(path) as file:
        stream = file.streams.audio[0]
        frames = list(file.decode(stream))
        assert frames[0].pts == 0
        return np.concatenate([frame.to_ndarray() for frame in frames], axis=1).T, stream.duration * stream.time_base


def test_one_command_gives_clips_with_their_captions_sound_and_card(raw, tmp_path):
    done = run("prepare", raw, tmp_path, "--config=ltx", *SMALL)
    assert done.returncode == 0, done.stderr
    found = {line["video_path"].removesuffix(".mp4"): line for line in lines(tmp_path / "train")}
    assert set(found) == set(SOURCES)
    for name, line in found.items():
        path = tmp_path / "train" / line["video"]
        assert path.name == f"{name}_00h00m00s000.mp4"
        assert line["prompt"] == line["caption"] == path.with_suffix(".txt").read_text() == f"The {name} one."
        with av.open(path) as file:
            assert (file.streams.video[0].average_rate, file.streams.video[0].frames) == (24, 57)
            frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
        assert list(map(SOURCES[name].number_in, frames)) == SOURCES[name].numbers(0, 24, 57)
        sound, seconds = heard(path)
        truth = chirp(0, 57 * 2000, 48000)
        assert (seconds, lag_and_gain(sound[:, 0], 0)[0]) == (57 / 24, 0)
        assert truth @ sound[: len(truth)] / (truth @ truth) == pytest.approx(GAINS, abs=0.02)
    card = (tmp_path / "README.md").read_text()
    for words in ("64x96 (5 clips), 96x64 (2 clips)", "| Frames | 57 |", "stereo at 48,000 Hz", "with a caption | 7"):
        assert words in card
    assert str(raw) not in card + (tmp_path / "train/metadata.jsonl").read_text()


def test_a_second_run_takes_edited_captions_and_decodes_only_new_videos(raw, tmp_path, capsys):
    (folder := tmp_path / "raw").mkdir()
    shutil.copy(raw / "wide.mp4", folder)
    command = ["prepare", str(folder), str(dest := tmp_path / "dest"), "--config=wan", *SMALL]
    assert cli.run(command) == 0
    assert not list(dest.glob("train/*.txt"))
    assert "No caption for 1 video" in capsys.readouterr().err
    shutil.copy(raw / "slow.mp4", folder)
    (folder / "wide.txt").write_text("Now it has words.")
    assert cli.run(command) == 0
    assert [path.read_text() for path in sorted(dest.glob("train/*.txt"))] == ["", "Now it has words."]
    assert description(dest / "dataset")["last_run"]["decoded"] == 1


def test_a_video_that_moves_to_another_split_is_never_in_both(raw, tmp_path, capsys):
    folder, dest = tmp_path / "raw", tmp_path / "dest"
    for split, name in (("train", "slow.mp4"), ("val", "wide.mp4")):
        (folder / split).mkdir(parents=True)
        shutil.copy(raw / name, folder / split)
    command = ["prepare", str(folder), str(dest), "--config=wan", *SMALL]
    assert cli.run(command) == 0
    (folder / "val/wide.mp4").rename(folder / "train/wide.mp4")
    assert (cli.run(command), len(lines(dest / "train"))) == (2, 1)
    assert "no longer has the split 'val'" in capsys.readouterr().err
    shutil.rmtree(dest / "val")
    assert (cli.run(command), len(lines(dest / "train"))) == (0, 2)
    assert "val/" not in (dest / "README.md").read_text()


def test_the_card_has_the_sizes_of_the_files(raw, tmp_path):
    build(write_manifest(tmp_path / "train.csv", [{"video_path": raw / "wide.mp4"}]), tmp_path / "out", size="47x85")
    assert cli.run(["export", str(tmp_path / "out"), str(tmp_path), "--to=folder"]) == 0
    with av.open(next(tmp_path.glob("train/*.mp4"))) as file:
        assert (file.streams.video[0].height, file.streams.video[0].width) == (48, 86)
    assert "| 48x86 |" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["raw", "dest"], "--config wan"),
        (["raw", "raw/clips", "--config=wan"], "inside DIR"),
        (["raw", "dest", "--config=flink"], "sets beam"),
        (["data/train", "data", "--config=wan"], "within DEST/train"),
        (["data/dataset/raw", "data", "--config=wan"], "within DEST/dataset"),
    ],
)
def test_prepare_refuses_what_it_cannot_do(tmp_path, words, message):
    done = run("prepare", *words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("settings", "first_frame_at"),
    [({"sample_offset": 0.5}, 0.57), ({"frame_format": "copy"}, 0.5), ({"fps": "native", "sample_rate": 9000}, 0.5)],
    ids=str,
)
def test_an_exports_sound_begins_with_its_first_frame(tmp_path, settings, first_frame_at):
    row = {"id": "a", "video_path": make_video(tmp_path / "a.mp4", audio="aac"), "start": 0.52, "end": 1.7}
    build(write_manifest(tmp_path / "train.csv", [row]), tmp_path / "out", decode_audio=True, **settings)
    assert cli.run(["export", str(tmp_path / "out"), str(tmp_path), "--to=folder"]) == 0
    with av.open(tmp_path / "train/a.mp4") as file:
        first, length = next(file.decode(video=0)), file.streams.video[0].duration * file.streams.video[0].time_base
    sound, seconds = heard(tmp_path / "train/a.mp4")
    assert (first.pts, number_of(first.to_ndarray(format="rgb24"))) == (0, int(first_frame_at * 30))
    assert (lag_and_gain(sound[:, 0], first_frame_at)[0], seconds) == pytest.approx((0, length), abs=0.001)


def test_names_by_source_never_meet_and_never_become_paths(tmp_path):
    paths = ["a/clip.mp4", "b/Clip.mp4", "-été, 2.0 $(x).mp4"]
    rows = [{"video_path": make_video(tmp_path / path), "start": 1.25, "end": 1.5} for path in paths]
    rows += [rows[0] | {"start": 0}]
    build(write_manifest(tmp_path / "train.csv", rows), tmp_path / "out", num_shards=2)
    command = ["export", str(tmp_path / "out"), str(tmp_path / "dest"), "--to=folder"]
    assert (cli.run(command), cli.run([*command, "--names=source"])) == (0, 0)
    names = sorted(path.stem.partition("~")[:2] for path in tmp_path.glob("dest/train/*.mp4"))
    assert names == [
        *(("Clip_00h00m01s250", "~"), ("clip_00h00m00s000", ""), ("clip_00h00m01s250", "~")),
        ("été_2_0_x_00h00m01s250", ""),
    ]


@pytest.mark.parametrize(("caption", "wanted"), [("", ("mine", None)), ("A cat.", ("A cat.", "mine"))])
def test_a_column_named_prompt_is_not_lost(tmp_path, caption, wanted):
    row = {"video_path": make_video(tmp_path / "a.mp4", 0.2), "caption": caption, "prompt": "mine"}
    build(write_manifest(tmp_path / "train.csv", [row]), tmp_path / "out", context_columns="prompt")
    assert cli.run(["export", str(tmp_path / "out"), str(tmp_path), "--to=folder"]) == 0
    assert [(line["prompt"], line.get("prompt_")) for line in lines(tmp_path / "train")] == [wanted]


CAPTIONS = {
    "plain.txt": (b"A cat.\n", "A cat."),
    "windows.TXT": (b'\xef\xbb\xbfUn caf\xc3\xa9, "noir";\r\n\r\nb.mp4,#2\r\n', 'Un café, "noir";\n\nb.mp4,#2'),
    "notepad.txt": ("羽毛球\r\n".encode("utf-16"), "羽毛球"),
    "old.txt": (b"Un caf\xe9", "Un café"),
    "formula.txt": (b"- Hello\tthere | you", "- Hello\tthere | you"),
    "brackets.txt": (b"[Music] plays, 'loudly'", "[Music] plays, 'loudly'"),
    "tags.txt": (b'["close-up", "slow pan"]', '["close-up", "slow pan"]'),
    "broken.txt": (b"('A cat', 'a dog", "('A cat', 'a dog"),
    "whole.mp4.txt": (b"By its whole name", "By its whole name"),
    "v1.2.txt": (b"Dots", "Dots"),
    "empty.txt": (b" \n", None),
}


@pytest.mark.parametrize("place", ["folder", "archive"])
def test_scan_takes_captions_as_people_save_them(tmp_path, place):
    videos = {name: name[:-4].removesuffix(".mp4") + ".mp4" for name in CAPTIONS}
    files = {name: data for name, (data, _) in CAPTIONS.items()} | dict.fromkeys([*videos.values(), "stray.txt"], b"x")
    if place == "archive":
        (top := tmp_path / "raw.zip").write_bytes(pack("stored", files))
    else:
        for name, data in files.items():
            ((top := tmp_path) / name).write_bytes(data)
    warnings = scan(str(top)).warnings
    rows = read_manifest(Settings(csv_path=str(tmp_path / "train.csv"))).rows
    found = {row.video_path.rpartition("/")[2]: (row.caption, row.labels) for row in rows}
    assert found == {videos[name]: (text, ()) for name, (_, text) in CAPTIONS.items()}
    assert [warning.rpartition(" ")[2] for warning in warnings] == ["'stray.txt'.", "'old.txt'.", "'empty.mp4'."]


@pytest.mark.parametrize(("data", "message"), [(b"a" * 200_000, "too much"), ("A cat".encode("utf-16-le"), "NUL")])
def test_scan_refuses_a_file_that_cannot_be_a_caption(tmp_path, data, message):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(UsageError, match=f"a.txt .*{message}"):
        scan(str(tmp_path))
