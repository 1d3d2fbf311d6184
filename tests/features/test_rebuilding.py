"""A change of features costs only the features that changed."""

import numpy as np
import pytest

from clipshard import Dataset
from clipshard.errors import BuildError, StorageError
from clipshard.steps.extract import deriving
from support.datasets import examples, shard_bytes
from support.videos import make_video

NUMBERS = {"kind": "python", "name": "numbers", "function": "support.user_functions:numbers", "runs_by": "frame"}
FIRST = {"kind": "python", "name": "first", "function": "support.user_functions:first_number"}
END = {"kind": "python", "name": "end", "function": "support.user_functions:last_second", "needs": "frames"}
UNSTORED = {"frame_format": "none", "decode_audio": True, "audio_format": "none"}


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_features_are_added_changed_and_removed_without_the_videos(project):
    project.settings["decode_audio"] = True
    project.build("at_once", features=[NUMBERS, "log_mel:ast", "optical_flow"])
    project.build(features=["log_mel", NUMBERS, FIRST])
    project.remove_videos()
    changed = project.work(features=["optical_flow", "log_mel:ast", NUMBERS])
    assert changed == (0, {"log_mel": 3, "numbers": 0, "optical_flow": 3})
    assert shard_bytes(project.out) == shard_bytes(project.folder / "at_once")


def test_a_build_that_is_interrupted_keeps_the_features_that_it_has_computed(project, monkeypatch):
    stage, staged = deriving.stage, []

    def stage_twice(*arguments):
        if len(staged) == 2:
            raise StorageError("The disk is full.")
        staged.append(stage(*arguments))
        return staged[-1]

    with monkeypatch.context() as patch:
        patch.setattr(deriving, "stage", stage_twice)
        with pytest.raises(StorageError):
            project.build(features=[NUMBERS])
    assert project.work(features=[NUMBERS])[1] == {"numbers": 1}
    assert {item["id"]: item["numbers"][0] for item in Dataset(project.out, "train")} == {"r0": 0, "r1": 100, "r2": 200}


def test_a_dataset_of_features_alone(project):
    project.settings |= UNSTORED
    features = [NUMBERS, "log_mel"]
    assert project.work(features=features) == (3, {"numbers": 3, "log_mel": 3})
    record = examples(project.out)["r1"]
    assert {key.split("/")[0] for key in record.feature_lists.feature_list} == {"numbers", "log_mel"}
    assert [name for name in files_in(project.out) if not name.startswith(("_meta/train.", "train-"))] == []

    # Only a decoding can show a new feature the frames.
    features.append(FIRST | {"needs": "frames"})
    assert project.work(features=features) == (3, {"numbers": 0, "log_mel": 0, "first": 3})
    item = {item["id"]: item for item in Dataset(project.out, "train")}["r1"]
    assert (item["first"], item["numbers"].tolist()) == (100, [100, 105, 110, 115])

    project.remove_videos()
    published = shard_bytes(project.out)
    with pytest.raises(BuildError):
        project.build(features=[NUMBERS, "log_mel", "optical_flow"])
    assert shard_bytes(project.out) == published


def test_uncompressed_frames_are_on_disk_only_for_the_clips_in_flight_even_if_a_score_drops_some(project, monkeypatch):
    stage, counts = deriving.stage, []

    def count_and_stage(*arguments):
        counts.append(len(list(project.out.rglob("*.rgb"))))
        return stage(*arguments)

    monkeypatch.setattr(deriving, "stage", count_and_stage)
    for number in range(6, 40):
        (project.folder / f"videos/v{number}.mp4").hardlink_to(project.folder / "videos/v0.mp4")
    project.list(40)
    built = project.build(features=[NUMBERS, FIRST], frame_format="none", keep="first < 150")
    assert (built["num_examples"], built["num_dropped"]) == (36, 4)
    assert 1 <= max(counts) <= 12


def test_a_feature_that_brings_in_the_sound_comes_and_goes_without_touching_the_others(project):
    project.build(features=[NUMBERS])
    without_sound = shard_bytes(project.out)
    assert project.work(features=[NUMBERS, "log_mel"]) == (3, {"numbers": 0, "log_mel": 3})
    assert np.ptp(Dataset(project.out, "train")[0]["log_mel"]) > 1
    project.remove_videos()
    with pytest.raises(BuildError, match="only copy of 'log_mel'"):
        project.build(features=[NUMBERS])
    assert project.work(features=[NUMBERS], overwrite=True) == (0, {"numbers": 0})
    assert shard_bytes(project.out) == without_sound


@pytest.mark.parametrize("keep", [None, "end > 2.5", "seconds > 2.5", "end < 2.5"])
def test_sound_that_lengthens_a_clip_gives_the_scores_and_verdicts_of_a_fresh_build(project, keep):
    make_video(project.folder / "videos/v0.mp4", fps=10, size=(96, 64), audio="aac", audio_span=(0, 3))
    make_video(project.folder / "videos/v1.mp4", seconds=4, fps=10, size=(96, 64), audio="aac")
    project.build(features=[END], keep=keep)
    rebuilt, fresh = (project.build(out, features=[END, "log_mel"], keep=keep) for out in ("out", "fresh"))
    assert (rebuilt["dropped"], shard_bytes(project.out)) == (fresh["dropped"], shard_bytes(project.folder / "fresh"))
