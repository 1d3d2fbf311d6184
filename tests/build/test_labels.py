"""Label numbers are stable, and equal across splits."""

import subprocess

import pytest

from clipshard import BuildError, UsageError
from clipshard.dataset.labels import number_labels
from clipshard.steps.plan import claiming
from support.datasets import COMMAND, context, description, examples, write_manifest


def labelled(*labels):
    return [{"id": f"r{n}", "video_path": f"v{n}.mp4", "label": label} for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("names", "given", "numbers"),
    [
        (["b", "NA", "a"], {}, {"NA": 0, "a": 1, "b": 2}),
        (["10", "2"], {}, {"2": 2, "10": 10}),
        (["007", "2"], {}, {"007": 0, "2": 1}),
        (["1", "7"], {"3": 3}, {"1": 1, "3": 3, "7": 7}),
        (["a", "0"], {"z": 0}, {"z": 0, "0": 1, "a": 2}),
    ],
)
def test_labels_are_numbered_in_sorted_order_or_by_their_own_values(names, given, numbers):
    assert number_labels(names, given) == numbers


def test_a_later_split_keeps_the_numbers_and_appends_its_own(project, caplog):
    project.build(labelled("m", "z"))
    found = project.build(labelled("z", "a"), manifest="val.csv")
    assert (found["labels"], found["num_classes"]) == ({"m": 0, "z": 1, "a": 2}, 3)
    assert context(examples(project.out, "val")["r0"], "clip/label/index") == [1]
    assert "1 new label added" in caplog.text
    assert project.build(labelled("b", "z"))["labels"] == {"m": 0, "z": 1, "a": 2, "b": 3}


def test_a_label_map_fixes_the_numbers_and_must_have_every_label(project):
    (project.folder / "names.txt").write_text("z\ny\nx\n")
    assert project.build(labelled("x"), label_map=project.folder / "names.txt")["labels"] == {"z": 0, "y": 1, "x": 2}
    with pytest.raises(UsageError, match="lacks 2 labels of the manifest: 'p', 'q'"):
        project.build(labelled("q", "x", "p"), label_map=project.folder / "names.txt")


def test_a_label_map_that_clashes_with_another_split_needs_overwrite(project, command):
    project.build(labelled("a", "b"))
    (project.folder / "names.txt").write_text("b\na\n")
    with pytest.raises(UsageError, match="'b' is 0 in one and 1 in the other"):
        project.build(labelled("a"), manifest="val.csv", label_map=project.folder / "names.txt")
    project.build(manifest="val.csv", label_map=project.folder / "names.txt", overwrite=True)
    status, said = command("verify", project.out)
    assert (status, "number their labels differently" in said) == (1, True)


def test_two_splits_built_at_once_agree(project):
    manifests = [write_manifest(project.folder / f"{name}.csv", labelled(name, "both")) for name in ("train", "val")]
    builds = [subprocess.Popen([*COMMAND, *project.flags(f"--csv_path={path}")]) for path in manifests]
    assert [process.wait(120) for process in builds] == [0, 0]
    train, val = (description(project.out, name)["labels"] for name in ("train", "val"))
    assert train["both"] == val["both"]
    assert len({train["train"], val["val"], val["both"]}) == 3
    assert not (project.out / "_work").exists()


def test_a_clash_that_slips_past_the_start_stops_publishing(project, monkeypatch):
    project.build(labelled("a"))
    monkeypatch.setattr(claiming, "other_descriptions", lambda paths: [])
    with pytest.raises(BuildError, match="clash with the split 'train'"):
        project.build(labelled("b"), manifest="val.csv")
    assert not list(project.out.glob("val-*"))
