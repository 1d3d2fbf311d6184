"""Rules drop clips, and a changed rule decodes only the clips that it lets back in."""

import csv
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
    assert (float(dropped(project)["r0"]["mos"]), float(dropped(project)["r0"]["black"])) == (0, 0)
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
