"""Rules drop clips, and a changed rule decodes only the clips that it lets back in."""

import csv
import os
from fractions import Fraction

import pytest

from clipshard import BuildError, UsageError
from clipshard.steps.plan.cutting import Extent, windows
from support.datasets import examples, shard_bytes


def dropped(project):
    with open(project.out / "_meta/train.dropped.csv", newline="") as file:
        return {line["id"]: line for line in csv.DictReader(file)}


def test_a_stricter_rule_decodes_nothing_and_a_looser_one_only_what_it_lets_in(project, command):
    rows = [row | {"mos": n} for n, row in enumerate(project.rows(4))]
    project.settings["number_columns"] = "mos"
    found = project.build(rows, keep="mos >= 1 and black < 0.5")
    assert (found["num_dropped"], found["num_failed"], found["dropped"]) == (1, 0, {"mos >= 1": 1})
    assert (float(dropped(project)["r0"]["mos"]), found["last_run"]["decoded"]) == (0, 3)
    run = project.build(keep="mos >= 3 and black < 0.5")["last_run"]
    assert (run["decoded"], run["removed"], run["computed"]) == (0, 0, {"quality": 0})
    assert project.build(keep="mos >= 2 and black < 0.5")["last_run"]["decoded"] == 1
    assert (sorted(examples(project.out)), sorted(dropped(project))) == (["r2", "r3"], ["r0", "r1"])
    assert command("verify", project.out, "--deep")[0] == 0
    (project.folder / "v2.mp4").unlink()
    with pytest.raises(BuildError, match=r"would be lost.*'v2\.mp4'"):
        project.build(keep="mos >= 3 and black < 0.5")
    assert project.build()["last_run"]["decoded"] == 2
    assert not list(project.out.glob("_meta/*dropped*"))


def test_an_unknown_name_is_refused_with_those_that_exist(project):
    with pytest.raises(UsageError, match=r"'moton'.*Did you mean motion.*source_height"):
        project.build(project.rows(1), keep="moton > 0")
    assert not project.out.exists()


def test_short_last_windows_are_dropped_without_being_decoded(project):
    settings = {"segment_seconds": 1, "segment_hop": 0.75, "min_seconds": 0.8}
    found = project.build(project.rows(1), **settings)
    assert (list(examples(project.out)), found["last_run"]["decoded"]) == (["r0#0", "r0#1"], 2)
    assert dropped(project)["r0#2"]["rule"] == "min_seconds"
    before = shard_bytes(project.out)
    assert (project.build(**settings)["last_run"]["decoded"], shard_bytes(project.out)) == (0, before)
    assert project.build(**settings | {"min_seconds": 0.5})["last_run"]["decoded"] == 1


@pytest.mark.parametrize(
    ("end", "seconds", "hop", "expected"),
    [
        (None, 4, 4, [(0, 4), (4, 8), (8, None)]),
        (None, 4, 3, [(0, 4), (3, 7), (6, None)]),
        (None, 2, 5, [(0, 2), (5, 7)]),
        (12, 6, 6, [(0, 6), (6, 12)]),
        (3, 4, 1, [(0, 3)]),
    ],
)
def test_windows_end_with_the_first_that_reaches_the_end(end, seconds, hop, expected):
    found = windows((0, end and end * 10**6), Extent(10 * 10**6, None, 100_000), Fraction(seconds), Fraction(hop))
    assert [(start / 1e6, stop and stop / 1e6) for start, stop in found] == expected


def test_a_row_that_its_columns_drop_needs_no_video_and_is_not_cut(project, command):
    rows = [row | {"mos": n} for n, row in enumerate(project.rows(2))]
    project.settings |= {"number_columns": "mos", "keep": "black < 0.5 and mos > 0", "segment_seconds": 1}
    (project.folder / "v0.mp4").write_text("no video")
    found = project.build(rows)
    assert (found["num_failed"], found["dropped"], found["last_run"]["decoded"]) == (0, {"mos > 0": 1}, 2)
    before = (project.out / "_meta/train.dropped.parquet").read_bytes()
    assert project.build()["last_run"]["decoded"] == 0
    assert (project.out / "_meta/train.dropped.parquet").read_bytes() == before
    assert [command(name, project.out)[0] for name in ("inspect", "report", "verify")] == [0, 0, 0]


@pytest.mark.parametrize("more", [{}, {"jpeg_quality": 50}])
def test_the_records_of_a_row_that_its_columns_drop_are_accounted_for(project, more):
    project.settings |= {"number_columns": "mos", "segment_seconds": 1}
    project.build([row | {"mos": n} for n, row in enumerate(project.rows(2))])
    with pytest.raises(BuildError, match="Rules drop 2 of them"):
        project.build(keep="mos > 0", max_removed_rate=0.1, **more)
    (project.folder / "v0.mp4").unlink()
    with pytest.raises(BuildError, match=r"would be lost.*'v0\.mp4'"):
        project.build(keep="mos > 0", **more)


def test_a_video_that_was_only_touched_is_not_lost_when_its_columns_drop_it(project):
    project.settings["number_columns"] = "mos"
    project.build([row | {"mos": n} for n, row in enumerate(project.rows(2))])
    os.utime(project.folder / "v0.mp4", (1, 1))
    assert project.build(keep="mos > 0", jpeg_quality=50)["dropped"] == {"mos > 0": 1}


def test_an_estimate_counts_the_records_of_a_row_that_its_columns_drop(project, command):
    project.settings |= {"number_columns": "mos", "segment_seconds": 1}
    project.build([row | {"mos": n} for n, row in enumerate(project.rows(2))])
    said = command(*project.flags("--keep=mos > 0", "--max_removed_rate=0.1", "--estimate"))[1]
    assert "Rules drop 2 of them" in said


@pytest.mark.parametrize("frame_format", ["jpeg", "none"])
def test_a_feature_runs_only_on_the_clips_that_cheaper_rules_kept(project, frame_format):
    rows = [row | {"mos": n, "end": 1 if n == 1 else 2} for n, row in enumerate(project.rows(5))]
    first = {"kind": "python", "name": "first", "function": "support.user_functions:first_number"}
    keep = "first > 250 and black < 0.5 and seconds > 1.5 and mos > 0"
    found = project.build(
        rows, number_columns="mos", features=["optical_flow", first], keep=keep, frame_format=frame_format
    )
    assert found["dropped"] == {"mos > 0": 1, "seconds > 1.5": 1, "first > 250": 1}
    assert (found["last_run"]["decoded"], found["last_run"]["computed"]) == (
        4,
        {"quality": 3, "first": 3, "optical_flow": 2},
    )
