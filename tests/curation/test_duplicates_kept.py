"""What `clipshard duplicates` must keep and what it must drop, on real videos and builds."""

import csv
import io
import json
import shutil

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import clipshard
from clipshard.curation.duplicates.list_file import across_splits, read_members
from clipshard.pipeline import build
from clipshard.pipeline.commands.duplicates import search_and_tell
from support.datasets import write_manifest
from support.scenery import scenery

RATE = 8000
ROOM = scenery(7, 108, 192)


def write(path, frames, sound=None, crf=20):
    """Encode ten frames a second."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 10, options={"preset": "veryfast", "threads": "1", "crf": str(crf)})
        video.height, video.width = frames[0].shape[:2]
        if sound is not None:
            audio = container.add_stream("aac", RATE, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate = RATE
            container.mux([*audio.encode(samples), *audio.encode(None)])
        for frame in frames:
            planes = cv2.cvtColor(np.ascontiguousarray(frame), cv2.COLOR_RGB2YUV_I420)
            container.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(video.encode(None))


def pan(seed=1, count=24):
    wall = scenery(seed, 108, 192 + 2 * count)
    return [wall[:, 2 * number :][:, :192].copy() for number in range(count)]


class Project:
    def __init__(self, folder):
        self.folder, self.out, self.file = folder, folder / "out", folder / "out/_meta/duplicates.csv"

    def video(self, name, frames, **options):
        write(self.folder / f"{name}.mp4", frames, **options)

    def build(self, rows, split="train", **settings):
        """A row is a video's name, or its columns. Return the ids that are published."""
        rows = [{"id": row} if isinstance(row, str) else row for row in rows]
        rows = [{"video_path": f"{row['id']}.mp4"} | row for row in rows]
        manifest = write_manifest(self.folder / f"{split}.csv", rows)
        build(manifest, self.out, **{"short_side": 108, "workers": 1, "num_shards": 1} | settings)
        return set(clipshard.index(self.out, split)["id"])

    def drop(self, rows, split="train", **settings):
        return self.build(rows, split, drop_duplicates=True, **settings)

    def search(self):
        """Return whether each listed clip is kept."""
        search_and_tell(str(self.out), workers=1)
        return {member.id: member.keep for member in read_members(str(self.file))}

    def unkept(self):
        return {name for name, keep in self.search().items() if not keep}

    def edit(self, **keep):
        table = pd.read_csv(self.file, dtype={"id": str})
        table["keep"] = [keep.get(name, old) for name, old in zip(table["id"], table["keep"], strict=True)]
        table.to_csv(self.file, index=False)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def waving(take, step):
    hand = (110 + round(8 * np.sin(step * (0.5 + take / 3))), 40 + 6 * take)
    return cv2.line(ROOM.copy(), (96, 60), hand, (240, 200, 170), 2, cv2.LINE_AA)


def talking(take, step):
    opening = round(4 * abs(np.sin(step * (0.6 + take / 2) + take)))
    face = cv2.circle(ROOM.copy(), (96, 54), 26, (220, 170, 140), -1)
    return cv2.ellipse(face, (96, 66), (6, opening), 0, 0, 360, (60, 20, 20), -1, cv2.LINE_AA)


def slide(take, step):
    picture = cv2.rectangle(ROOM.copy(), (30, 25), (160, 85), (245, 245, 245), -1)
    return cv2.putText(picture, f"Sales: {[12, 47][take]}", (40, 60), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def slide_number(take, step):
    return cv2.putText(ROOM.copy(), "14"[take], (172, 98), 0, 0.5, (255, 255, 255), 1, cv2.LINE_AA)


def fly(take, step):
    return cv2.circle(ROOM.copy(), (40 + 3 * step, 30 + 40 * take), 2, (0, 0, 0), -1)


def coloured(take, step):
    """The two colours are equally bright."""
    return cv2.circle(ROOM.copy(), (40 + 3 * step, 50), 7, [(200, 80, 80), (60, 150, 90)][take], -1)


def forged(take, step):
    picture = pan()[step]
    if take:
        picture[44:62, 88:104] = pan()[23 - step][44:62, 60:76]
    return picture


@pytest.mark.parametrize("draw", [waving, talking, slide, slide_number, fly, coloured, forged])
def test_clips_that_differ_in_one_spot_are_kept_while_a_copy_among_them_goes(project, draw):
    takes = [[draw(take, step) for step in range(24)] for take in (0, 1)]
    project.video("one", takes[0])
    project.video("other", takes[1])
    project.video("other again", takes[1], crf=26)
    project.build(["one", "other", "other again"])
    assert project.unkept() in ({"other"}, {"other again"})


def test_a_training_clip_that_only_looks_like_a_test_clip_is_no_leak(project):
    for take, name in enumerate(["held out", "trained on"]):
        project.video(name, [slide(take, step) for step in range(24)])
    project.build(["held out"], "test")
    project.build(["trained on"])
    assert project.search() == {"held out": True, "trained on": True}
    assert across_splits(read_members(str(project.file))) == []


@pytest.mark.parametrize(
    ("column", "settings"),
    [("label", {}), ("caption", {}), ("mos", {"number_columns": "mos"}), ("answer", {"context_columns": "answer"})],
)
def test_copies_of_which_the_list_says_different_things_are_listed_and_kept(project, column, settings):
    for name in "abc":
        project.video(name, pan())
    project.build([{"id": name, column: value} for name, value in zip("abc", "122", strict=True)], **settings)
    assert project.search() == {"a": True, "b": True, "c": False}


def test_a_copy_with_other_conversations_is_kept_and_one_that_is_given_others_comes_back(project):
    def rows(questions):
        said = (json.dumps([{"role": "user", "content": text}]) for text in questions)
        return [{"id": name, "chat": each} for name, each in zip("abc", said, strict=True)]

    for name in "abc":
        project.video(name, pan())
    project.build(rows("122"), conversation_column="chat")
    assert project.search() == {"a": True, "b": True, "c": False}
    assert project.drop(rows("122"), conversation_column="chat") == {"a", "b"}
    assert project.drop(rows("123"), conversation_column="chat") == {"a", "b", "c"}


def tones(seed):
    pitches = np.repeat(np.random.default_rng(seed).uniform(200, 900, 12), RATE // 5)
    return 0.4 * np.sin(2 * np.pi * np.cumsum(pitches) / RATE)


def test_other_stored_sound_under_one_picture_is_kept_and_a_quieter_trimmed_copy_goes(project):
    dubbed = np.concatenate([tones(1)[:RATE], tones(2)[RATE : 2 * RATE], tones(1)[2 * RATE :]])
    for name, sound in {"a": tones(1), "other": tones(3), "dubbed": dubbed, "mute": None}.items():
        project.video(name, pan(), sound=sound)
    project.video("quiet", pan()[3:], sound=tones(1)[3 * RATE // 10 :] / 3)
    project.build(["a", "other", "dubbed", "mute", "quiet"], decode_audio=True, sample_rate=RATE)
    assert project.search() == {"a": True, "other": True, "dubbed": True, "mute": True, "quiet": False}


def test_a_training_copy_of_a_test_clip_goes_whatever_its_label_sound_and_length(project):
    project.video("held out", pan(count=30)[4:26], sound=tones(1)[: 22 * RATE // 10], crf=28)
    project.video("leak", pan(count=30), sound=tones(2))
    settings = {"decode_audio": True, "sample_rate": RATE}
    project.build([{"id": "leak", "label": "a"}, {"id": "other", "video_path": "leak.mp4", "label": "b"}], **settings)
    project.build([{"id": "held out", "label": "b"}], "test", **settings)
    assert project.search() == {"held out": True, "leak": False, "other": False}


def test_other_times_of_one_video_are_kept_and_the_same_times_go(project):
    project.video("v", pan(count=50))
    times = {"whole": (0, 5), "event": (1, 3), "most": (0, 4.7), "again": (1, 3)}
    project.build([{"id": name, "video_path": "v.mp4", "start": a, "end": b} for name, (a, b) in times.items()])
    assert project.unkept() == {"again"}


def test_a_clip_goes_only_for_one_that_holds_all_of_it(project):
    project.video("film", pan(count=66))
    project.video("copy", pan(count=66)[:57])
    halves = [{"id": f"half {n}", "video_path": "film.mp4", "start": 3.3 * n, "end": 3.3 * (n + 1)} for n in (0, 1)]
    project.build([*halves, {"id": "copy", "start": 0, "end": 5.7}])
    assert project.search() == {"copy": True, "half 0": False, "half 1": True}


CHANGES = {
    "grey": lambda frame: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
    "brighter": lambda frame: cv2.convertScaleAbs(frame, alpha=1.15, beta=8),
    "crushed": lambda frame: np.clip(1.2 * frame - 110, 0, 255).astype(np.uint8),
    "logo": lambda frame: cv2.rectangle(frame.copy(), (160, 6), (184, 18), (250, 220, 40), -1),
    "blurred": lambda frame: cv2.GaussianBlur(frame, (0, 0), 0.7),
    "bars": lambda frame: cv2.copyMakeBorder(frame, 0, 0, 24, 24, cv2.BORDER_CONSTANT),
    "cropped": lambda frame: frame[2:-2, 4:-4],
}


@pytest.mark.parametrize("change", CHANGES)
def test_of_equal_copies_the_plain_one_is_kept(project, change):
    project.video("changed", [CHANGES[change](frame) for frame in pan()])
    project.video("plain", pan())
    project.build(["changed", "plain"], short_side="native")
    assert project.search() == {"plain": True, "changed": False}


ROWS = ["a", "007", "z"]


@pytest.fixture
def searched(project):
    """`007` is a copy of `a`, and is marked to drop."""
    project.video("a", pan())
    project.video("007", pan()[:22])
    project.video("z", pan(2))
    project.build(ROWS)
    assert project.unkept() == {"007"}
    return project


@pytest.fixture
def dropped(searched):
    assert searched.drop(ROWS) == {"a", "z"}
    return searched


def test_the_list_shows_each_clips_path_and_times(searched):
    lines = csv.DictReader(io.StringIO(searched.file.read_text()))
    shown = [(line["video_path"], float(line["start"]), float(line["end"])) for line in lines]
    assert shown == [("a.mp4", 0, 2.4), ("007.mp4", 0, 2.2)]


@pytest.mark.parametrize("name", ["007", "a"])
def test_the_build_that_meets_another_video_on_either_side_brings_the_copy_back(dropped, name):
    dropped.video(name, pan(3))
    assert dropped.drop(ROWS) == set(ROWS)
    assert dropped.search() == {}
    assert dropped.drop(ROWS) == set(ROWS)


@pytest.mark.parametrize("name", ["007", "a"])
def test_other_times_on_either_side_bring_the_copy_back(dropped, name):
    assert dropped.drop([{"id": each, "end": 1 if each == name else ""} for each in ROWS]) == set(ROWS)


def test_the_build_that_takes_the_kept_clip_out_brings_its_copy_back(dropped):
    assert dropped.drop(["007", "z"]) == {"007", "z"}


def test_a_rule_that_drops_the_kept_clip_brings_its_copy_back(dropped):
    assert dropped.drop(ROWS, keep="seconds < 2.3") == {"007"}


def test_a_copy_that_gets_another_label_comes_back(dropped):
    assert dropped.drop([{"id": name, "label": name} for name in ROWS]) == set(ROWS)


def test_a_copy_stays_dropped_for_a_record_whose_video_is_gone(dropped):
    (dropped.folder / "a.mp4").unlink()
    assert dropped.drop(ROWS) == {"a", "z"}


def test_copies_go_on_to_a_test_clip_that_comes_later_and_return_when_it_leaves(dropped):
    dropped.video("t", pan())
    dropped.video("u", pan(4))
    dropped.build(["t", "u"], "test")
    assert dropped.unkept() == {"a", "007"}
    assert dropped.drop(ROWS) == {"z"}
    dropped.build(["u"], "test")
    assert dropped.drop(ROWS) == set(ROWS)


@pytest.mark.parametrize(
    ("edits", "left"), [({"007": 1}, {"a", "007"}), ({"007": 1, "a": 0}, {"007"}), ({"a": 0}, set())]
)
def test_edits_last_through_builds_and_searches(dropped, edits, left):
    dropped.edit(**edits)
    for _ in range(2):
        assert dropped.unkept() == {"a", "007"} - left
        assert dropped.drop(ROWS) == {"z", *left}


def test_a_clip_that_was_dropped_by_hand_returns_when_the_chosen_one_leaves(searched):
    searched.edit(**{"007": 1, "a": 0})
    assert searched.drop(ROWS) == {"007", "z"}
    assert searched.drop(["a", "z"]) == {"a", "z"}


def test_a_list_whose_ids_and_numbers_a_spreadsheet_changed_drops_the_same_clips(searched):
    table = pd.read_csv(searched.file).replace({"id": {"007": "7"}}).iloc[::-1]
    table.to_csv(searched.file, index=False, sep=";", decimal=",", encoding="utf-16")
    assert searched.drop(ROWS) == {"a", "z"}
    assert searched.search() == {"a": True, "007": False}


def test_a_line_that_was_added_by_hand_drops_its_clip_and_stays(searched):
    searched.file.write_text(searched.file.read_text() + "9,train,z,0\n")
    searched.video("z", pan(5))
    assert searched.drop(ROWS) == {"a"}
    assert searched.unkept() == {"007", "z"}
    assert searched.drop(ROWS) == {"a"}


def test_a_list_without_stamps_holds_until_a_video_changes(searched):
    searched.file.write_text("group,split,id,keep\n1,train,a,1\n1,train,007,0\n")
    assert searched.drop(ROWS) == {"a", "z"}
    searched.video("007", pan(3))
    for _ in range(2):
        assert searched.drop(ROWS) == set(ROWS)


@pytest.mark.parametrize(("a", "copy"), [(0, 1), (1, 1), (0, 0)])
def test_the_edits_in_a_list_without_stamps_last(searched, a, copy):
    searched.file.write_text(f"group,split,id,keep\n1,train,a,{a}\n1,train,007,{copy}\n")
    for _ in range(2):
        assert searched.search() == {"a": a, "007": copy}


def test_a_search_brings_back_what_a_list_without_stamps_dropped_wrongly(project):
    project.video("a", [talking(0, step) for step in range(30)])
    project.video("b", [talking(1, step) for step in range(24)])
    project.build(["a", "b"])
    project.search()
    project.file.write_text("group,split,id,keep\n1,train,a,1\n1,train,b,0\n")
    assert project.drop(["a", "b"]) == {"a"}
    assert project.unkept() == set()
    assert project.drop(["a", "b"]) == {"a", "b"}


def test_a_search_keeps_out_the_sure_leaks_that_a_list_without_stamps_dropped(project):
    for name, frames in {"t": pan(), "leak": pan()[2:], "z": pan(2)}.items():
        project.video(name, frames)
    for take, name in enumerate(["u", "alike"]):
        project.video(name, [slide(take, step) for step in range(24)])
    project.build(["t", "u"], "test")
    project.build(["leak", "alike", "z"])
    project.search()
    project.file.write_text("group,split,id,keep\n1,test,t,1\n1,train,leak,0\n2,test,u,1\n2,train,alike,0\n")
    assert project.drop(["leak", "alike", "z"]) == {"z"}
    for _ in range(2):
        assert project.unkept() == {"leak"}
        assert project.drop(["leak", "alike", "z"]) == {"alike", "z"}


def test_an_id_with_a_carriage_return_is_dropped(project):
    project.video("a", pan())
    rows = pd.DataFrame({"id": ["a", "b\r\nc"], "video_path": str(project.folder / "a.mp4")})
    settings = {"split": "train", "short_side": 108, "workers": 1}
    build(rows, project.out, **settings)
    assert project.unkept() == {"b\r\nc"}
    build(rows, project.out, drop_duplicates=True, **settings)
    assert list(clipshard.index(project.out)["id"]) == ["a"]


def test_damaged_findings_are_made_again(searched):
    (searched.out / "_meta/signatures/findings.json").write_text("[1")
    assert searched.unkept() == {"007"}
    shutil.rmtree(searched.out / "_meta/signatures")
    assert searched.unkept() == {"007"}
