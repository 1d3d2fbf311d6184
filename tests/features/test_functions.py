"""Whole builds with functions as people write them: in notebooks, with slips, and with data files of their own."""

import os
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest

from clipshard import BuildError, Dataset, UsageError
from support.datasets import failures, run, write_manifest
from support.videos import number_of


def items(project, **arguments):
    return {item["id"]: item for item in Dataset(project.out, "train", **arguments)}


def python(function, **options):
    return [{"kind": "python", "function": function, **options}]


def test_a_notebook_builds_with_the_functions_of_its_cells(project):
    cell = f"""
import functools
import apache_beam as beam
from clipshard.pipeline import build
from clipshard.transforms import ReadManifest

@functools.cache
def rows():
    return ROWS

for ROWS in (8, 8, 16):
    count = {{"kind": "python", "function": lambda item: item["frames"].shape[1]}}
    found = build("train.csv", "out", {project.settings}, frame_transform=lambda f: f[:, : rows()], features=[count])
    print("decoded", found["last_run"]["decoded"])
with beam.Pipeline("FnApiRunner") as pipeline:
    pipeline | ReadManifest("train.csv")
"""
    command = [sys.executable, "-m", "IPython", "--no-banner", "--colors=nocolor", "-c", cell]
    environment = os.environ | {"IPYTHONDIR": str(project.folder / "ipython")}
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout.split()[1::2]) == (0, ["3", "0", "3"]), done.stdout + done.stderr
    assert [item["python"] for item in items(project).values()] == [16] * 3


def test_a_module_in_the_current_folder_is_found(project):
    (project.folder / "face.py").write_text("def crop(frames):\n    return frames[:, :6]\n")
    done = run("build", "--csv_path=train.csv", "--output_path=out", "--frame_transform=face:crop", cwd=project.folder)
    assert done.returncode == 0, done.stderr
    assert items(project)["r0"]["frames"].shape[1] == 6


@pytest.mark.parametrize("use", ["frame_transform", "feature"])
def test_a_function_that_exits_aborts_or_hangs_costs_its_clip_alone(project, use):
    def misbehave(frames):
        ways = {2: lambda: os._exit(0), 6: os.abort, 10: lambda: time.sleep(600), 14: sys.exit}
        ways.get(number_of(frames[0]), int)()
        return frames

    write_manifest(project.manifest, [{"id": "r", "video_path": "videos/v0.mp4"}])
    given = {use: misbehave} if use != "feature" else {"features": python(lambda item: len(misbehave(item["frames"])))}
    project.build(segment_seconds=0.2, decoder_timeout=5, **given)
    assert list(items(project)) == [f"r#{segment}" for segment in (0, 2, 4, 6, 8, 9)]
    lines = failures(project.out)
    assert {line["reason"] for line in lines} == {"feature_failed" if use == "feature" else "function_failed"}
    for line, cause in zip(lines, ["exit status 0", "Aborted", "not returned after 5 s", "SystemExit"], strict=True):
        assert cause in line["detail"]


def boxed_rows(project, left=0.25):
    shared = {"video_path": "videos/v1.mp4", "who": "Ann", "mos": 3.5, "action": "sit"}
    rows = [shared | {"id": "a", "box": f"{left} 0 0.75 0.5"}, shared | {"id": "b", "box": "0 0 0.25 1"}]
    write_manifest(project.manifest, rows)
    project.settings |= {"context_columns": "who", "number_columns": "mos", "box_columns": "box"}


def test_a_features_item_has_the_columns_and_boxes_that_a_reader_gives(project):
    def remember(item, folder=project.folder):
        (folder / item["id"]).write_bytes(pickle.dumps(item))
        return item["boxes"]["box"][0, 1]

    boxed_rows(project)
    project.build(features=python(remember))
    given, read = (
        pickle.loads((project.folder / "a").read_bytes()),
        items(project, keys=["id", "who", "mos", "boxes"])["a"],
    )
    assert (given["video_path"], given["who"], given["mos"]) == ("videos/v1.mp4", "Ann", 3.5)
    np.testing.assert_equal(given["boxes"], read["boxes"])
    boxed_rows(project, left=0.5)
    assert project.work(features=python(remember)) == (0, {"python": 1})
    assert items(project)["a"]["python"] == 0.5


def test_a_transform_crops_to_each_rows_own_box_and_follows_an_edit_of_it(project):
    def crop(frames, clip):
        assert (clip["video_path"], clip["who"], clip["mos"]) == ("videos/v1.mp4", "Ann", 3.5)
        assert clip["timestamps"].tolist() == [0, 500_000, 1_000_000, 1_500_000]
        top, left, bottom, right = (clip["boxes"]["box"][0] * (frames.shape[1:3] * 2)).round().astype(int)
        return frames[:, top:bottom, left:right]

    def sizes():
        return {key: item["frames"].shape[1:3] for key, item in items(project).items()}

    boxed_rows(project)
    project.settings |= {"frame_transform": crop, "box_label_column": "action"}
    built = project.build()
    assert sizes() == {"a": (16, 24), "b": (32, 12)}
    assert ([field["name"] for field in built["fields"]], items(project)["a"]["label"]) == (["who", "mos"], [0])
    boxed_rows(project, left=0.5)
    assert (project.work()[0], sizes()) == (1, {"a": (16, 12), "b": (32, 12)})

    project.remove_videos()
    assert project.build()["last_run"]["vanished"] == 2
    boxed_rows(project, left=0.25)
    with pytest.raises(BuildError, match="would be lost"):
        project.build()


def test_boxes_are_refused_with_a_transform_that_does_not_take_them(project):
    boxed_rows(project)
    with pytest.raises(UsageError, match="can't follow what frame_transform does"):
        project.build(frame_transform=lambda frames: frames)


def test_packed_records_have_their_size_whatever_a_transform_returns(project):
    del project.settings["short_side"], project.settings["fps"]
    project.build(layout="packed", size="32x48", num_frames=2, frame_transform=lambda frames: frames[:, 1:-1, 2:-2])
    frames = items(project)["r1"]["frames"]
    assert (frames.shape, [number_of(frame) for frame in frames]) == ((2, 32, 48, 3), [100, 119])


def test_recompute_makes_again_what_a_data_file_decides_and_takes_nothing_from_a_failed_build(project):
    level = project.folder / "level.txt"
    project.settings |= {
        "frame_format": "png",
        "frame_transform": lambda frames: np.full_like(frames, int(level.read_text())),
        "features": [*python(lambda item: int(level.read_text())), "quality"],
    }

    def levels():
        return {(int(item["frames"].max()), int(item["python"])) for item in items(project).values()}

    level.write_text("1")
    project.build()
    level.write_text("2")
    with pytest.raises(BuildError, match="none is left"):
        project.build(recompute="media", keep="python < 0")
    level.write_text("3")
    assert (project.work(recompute="python"), levels()) == ((0, {"python": 3, "quality": 0}), {(1, 3)})
    assert (project.work(recompute="media"), levels()) == ((3, {"python": 3, "quality": 3}), {(3, 3)})
    with pytest.raises(UsageError, match="Did you mean python"):
        project.build(recompute="pyton")
