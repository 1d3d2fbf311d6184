"""Conversations and captions from a list to a batch, and the times that go with them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import clipshard
from clipshard.pipeline import build, cli
from clipshard.readers.pytorch import ClipDataset, ClipStream, collate, loader
from support.datasets import context, examples
from support.scale import in_small_pieces
from support.videos import make_video, number_of

CONFIG = ["chat", {"fps": 2, "short_side": 48, "num_shards": 2}]
ASKED = [("a.mp4", "Who?"), ("b.mp4", "What <b>é</b>?"), ("a.mp4", "When?"), ("a.mp4", "Why?")]


def said(question):
    more = [{"role": "assistant", "content": "So."}] * (question != "Why?")
    return [{"role": "user", "content": question}, *more]


def write_list(folder, asked=ASKED):
    rows = [{"videos": [path], "messages": said(text), "caption": text, "label": path} for path, text in asked]
    (folder / "train.json").write_text(json.dumps([row | {"start": 1} for row in rows]))
    return folder / "train.json"


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    make_video(folder / "a.mp4", 21, fps=10)
    make_video(folder / "b.mp4", 3, fps=10, first=1000)
    build(write_list(folder), folder / "out", CONFIG)
    return folder


def test_a_video_is_stored_once_with_its_conversations_as_json(chat):
    stored = {context(each, "clip/data_path")[0]: each for each in examples(chat / "out").values()}
    found = {path: list(map(json.loads, context(each, "text/context/conversation"))) for path, each in stored.items()}
    assert found == {"a.mp4": [said("Who?"), said("When?"), said("Why?")], "b.mp4": [said("What <b>é</b>?")]}
    assert clipshard.Dataset(chat / "out", "train")[0]["conversations"] == found["a.mp4"]


@pytest.mark.parametrize("kind", ["built", "listed", "stream", "stream in parts"])
def test_each_conversation_and_each_caption_is_an_item_with_its_videos_frames(chat, tmp_path, monkeypatch, kind):
    out, arguments = chat / "out", {"num_frames": 2, "sampling": "segments"}
    if kind == "stream in parts":
        in_small_pieces(monkeypatch, rows=1)
        build(chat / "train.json", out := tmp_path / "out", CONFIG)

    def batch_of(each):
        if kind == "listed":
            dataset = ClipDataset.from_list(chat / "train.json", CONFIG, each=each, **arguments)
        else:
            make = ClipDataset if kind == "built" else ClipStream
            dataset = make(out, "train", each=each, **arguments | ({"shuffle": True} if make is ClipStream else {}))
        assert dataset.class_counts.tolist() == [3, 1]
        assert sorted(dataset.balanced_weights) == pytest.approx([1 / 6, 1 / 6, 1 / 6, 1 / 2])
        (batch,) = loader(dataset, 4, num_workers=kind == "built")
        return batch, ["b.mp4" if number_of(frames[0].numpy()) >= 1000 else "a.mp4" for frames in batch["frames"]]

    batch, paths = batch_of("conversation")
    assert sorted(zip(paths, (each[0]["content"] for each in batch["conversation"]), strict=True)) == sorted(ASKED)
    assert all(each == said(each[0]["content"]) for each in batch["conversation"])
    assert [len(each["frames_indices"]) for each in batch["video_metadata"]] == 4 * [2]
    batch, paths = batch_of("caption")
    assert sorted(zip(paths, batch["caption"], strict=True)) == sorted(ASKED)


def test_collate_keeps_them_as_lists(chat):
    batch = collate(list(ClipDataset(chat / "out", "train", num_frames=2)))
    assert (list(map(len, batch["conversations"])), batch["video_metadata"][1]["duration"]) == ([3, 1], 2)


def test_tensorflow_has_them_as_padded_columns(chat):
    def batch_of(**arguments):
        return next(
            clipshard.readers.tf_data.load(chat / "out", "train", batch_size=4, **arguments).as_numpy_iterator()
        )

    batch = batch_of(num_frames=2, each="conversation", views=(3, 1))
    assert batch["conversation"]["role"].tolist() == [[b"user", b"assistant"]] * 2 + [
        [b"user", b""],
        [b"user", b"assistant"],
    ]
    assert batch["conversation"]["content"][3, 0].decode() == "What <b>é</b>?"
    assert batch["video_metadata"]["frames_indices"][0].tolist() == [[0, 500], [9500, 10000], [19000, 19500]]
    assert batch_of(num_frames=2)["conversations"]["content"][:, :, 0].tolist()[0] == [b"Who?", b"When?", b"Why?"]


@pytest.mark.parametrize(
    ("arguments", "times", "rate"),
    [
        ({"num_frames": 4, "sampling": "segments"}, [2.5, 7.5, 12.5, 17.5], 0.2),
        ({"num_frames": 3, "stride": 4}, [7.5, 9.5, 11.5], 0.5),
        ({"num_frames": 3, "fps": 0.8}, [8.5, 9.5, 11], 0.8),
        ({"num_frames": 4, "fps": 0.1}, [0, 10, 19.5, 19.5], 0.1),
        ({"num_frames": 4, "stride": 30, "pad": "zeros"}, [0, 15, 15, 15], 1 / 15),
        ({"num_frames": 1, "crop": (20, 30)}, [9.5], 1 / 20),
    ],
)
def test_transformers_reads_the_times_from_the_clips_start_and_the_rate(chat, arguments, times, rate):
    from transformers.video_utils import VideoMetadata

    item = clipshard.Dataset(chat / "out", "train", keys=["frames", "video_metadata"], **arguments)[0]
    metadata = VideoMetadata(**item["video_metadata"])
    assert (metadata.timestamps, metadata.sampled_fps, metadata.duration) == (times, pytest.approx(rate), 20)
    assert (metadata.height, metadata.width) == item["frames"].shape[1:3]
    assert "crop" in arguments or number_of(item["frames"][0]) == 10 * (1 + times[0])


def test_editing_a_conversation_decodes_nothing(chat, tmp_path):
    folder = shutil.copytree(chat, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    build(folder / "train.json", folder / "out", CONFIG)
    edited = [("a.mp4", "Whom?"), *ASKED[1:3], ("b.mp4", "Whence?")]
    assert build(write_list(folder, edited), folder / "out", CONFIG)["last_run"]["decoded"] == 0
    items = clipshard.Dataset(folder / "out", "train", each="conversation", keys=["video_path", "conversation"])
    assert sorted((item["video_path"], item["conversation"][0]["content"]) for item in items) == sorted(edited)
    assert cli.run(["verify", str(folder / "out")]) == 0


def test_exports_the_report_and_inspect_have_them(chat, tmp_path, capsys):
    out = shutil.copytree(chat / "out", tmp_path / "out")
    assert cli.run(["export", str(out), str(tmp_path / "folder"), "--to", "folder"]) == 0
    lines = map(json.loads, (tmp_path / "folder/train/metadata.jsonl").read_text().splitlines())
    exported = {line["video_path"]: line for line in lines}
    assert exported["a.mp4"]["conversations"] == [said("Who?"), said("When?"), said("Why?")]
    assert cli.run(["inspect", str(out), "--id", exported["a.mp4"]["id"]]) == cli.run(["report", str(out)]) == 0
    assert "2. user: When?" in capsys.readouterr().out
    assert "What &lt;b&gt;é&lt;/b&gt;?" in (out / "_meta/report.html").read_text()


def test_clips_without_a_caption_are_counted_and_a_split_without_any_is_refused(out, make_split, tmp_path, caplog):
    make_split(tmp_path, "some", [{"end": 1, "caption": text} for text in ("", "One", "")])
    assert [item["caption"] for item in clipshard.Dataset(tmp_path, "some", each="caption")] == ["One"]
    assert "no caption for 2 of its 3 clips" in caplog.text
    with pytest.raises(clipshard.UsageError, match="has no captions"):
        clipshard.Dataset(out, "odd", each="caption")


def test_an_index_that_does_not_count_captions_still_gives_each():
    items = clipshard.Dataset(Path(__file__).parents[1] / "data/format2/out", "train", each="caption", keys=["caption"])
    np.testing.assert_equal([item["caption"] for item in items], ["Un café", "Two"])
