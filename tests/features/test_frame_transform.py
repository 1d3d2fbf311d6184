import csv

import numpy as np

from clipshard import Dataset
from support import user_functions
from support.datasets import failures
from support.videos import stamped


def items(output):
    return {item["id"]: item for item in Dataset(output, "train")}


def test_a_transform_crops_drops_and_fails_clips_each_on_its_own(project):
    project.list(6)
    project.settings |= {"frame_format": "png", "short_side": "native", "max_failure_rate": 1}
    built = project.build(frame_transform=user_functions.crop_or_misbehave)

    cropped = items(project.out)
    assert sorted(cropped) == ["r4", "r5"]
    drawn = np.array([stamped(number, 96, 64)[5:26, 8:41] for number in (400, 405, 410, 415)], int)
    assert np.abs(cropped["r4"]["frames"] - drawn).mean() < 3
    with open(project.out / "_meta/train.dropped.csv", newline="") as file:
        assert [(row["id"], row["rule"]) for row in csv.DictReader(file)] == [("r1", "frame_transform")]
    assert (built["num_dropped"], built["failures"]) == (1, {"function_failed": 3})
    details = {row["id"]: row["detail"] for row in failures(project.out)}
    assert "raised KeyError: 'no face'" in details["r0"]
    assert "returned uint8 [3, 64, 96, 3]" in details["r2"]
    assert "returned float64 [4, 64, 96, 3]" in details["r3"]


def test_editing_a_transform_decodes_again(project, monkeypatch):
    module = project.folder / "own_crop.py"
    monkeypatch.syspath_prepend(project.folder)
    decoded = []
    for height in (8, 16):
        module.write_text(f"def crop(frames):\n    return frames[:, :{height}]\n")
        decoded.append(project.work(frame_transform="own_crop:crop")[0])
    assert decoded == [3, 3]
    assert items(project.out)["r0"]["frames"].shape == (4, 16, 48, 3)
