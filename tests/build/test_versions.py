"""A build that changes records publishes a version, readers stay on theirs, and `restore` brings one back."""

import itertools
import json
import os

import pytest

import clipshard
from clipshard import DatasetError, storage
from clipshard.dataset import swap
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split
from support.datasets import records, shard_bytes
from support.scale import in_small_pieces
from support.videos import number_of


def kept(project):
    return sorted(int(path.stem) for path in project.out.glob("_meta/versions/train/*.json"))


def first_numbers(items):
    return {item["id"]: number_of(item["frames"][0]) for item in items}


def files(project):
    return {str(path.relative_to(project.out)): path.read_bytes() for path in project.out.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("kind", "start"), [("ClipDataset", "fork"), ("ClipStream", "fork"), ("ClipStream", "spawn")])
def test_a_loader_finishes_its_epoch_while_a_rebuild_removes_rows_and_adds_a_feature(project, monkeypatch, kind, start):
    from torch.utils.data import DataLoader

    from clipshard.readers import pytorch as readers

    in_small_pieces(monkeypatch)
    project.build(project.rows(12), num_shards=4)
    dataset = getattr(readers, kind)(project.out, "train", keys=["id", "label", "timestamps"])
    loader = DataLoader(dataset, batch_size=None, num_workers=2, prefetch_factor=1, multiprocessing_context=start)
    epoch, seen = iter(loader), []

    def move(source, target, real=storage.move):
        """Read on at each step of the swap."""
        real(source, target)
        seen.extend([next(epoch)] if len(seen) < 8 and "/media/" not in target else [])

    monkeypatch.setattr(storage, "move", move)
    found = project.build([row | {"label": "a"} for row in project.rows(12)[3:]], features="quality")
    assert (found["version"], found["num_examples"], len(seen)) == (2, 9, 8)
    assert sorted((item["id"], int(item["label"])) for item in [*seen, *epoch]) == sorted(
        (f"r{n}", n % 3) for n in range(12)
    )


def test_tensorflow_and_a_pipeline_stay_on_their_version(project):
    import apache_beam as beam
    from apache_beam.testing.util import assert_that, equal_to

    from clipshard.readers import tf_data
    from clipshard.transforms import ReadDataset

    project.build(project.rows(4))
    dataset, before = tf_data.load(project.out, "train", keys=["id", "frames"]), records(project.out)
    project.build(project.rows(3), jpeg_quality=50)
    assert sorted(first_numbers(dataset.as_numpy_iterator()).values()) == [0, 100, 200, 300]
    with beam.Pipeline("FnApiRunner") as pipeline:
        found = pipeline | ReadDataset(project.out, "train", version=1) | beam.Map(lambda c: (c.id, c.record()))
        assert_that(found, equal_to(list(before.items())))


def test_a_reader_whose_version_is_no_longer_kept_says_that_the_split_was_rebuilt(project):
    project.build(project.rows(2))
    reader = clipshard.Dataset(project.out, "train")
    project.build(fps=1)
    assert (reader.version, len(reader[1]["frames"])) == (1, 4)
    project.build(fps=3)
    with pytest.raises(DatasetError, match="was rebuilt, and version 1"):
        reader[0]
    with pytest.raises(DatasetError, match=r"no version 1\. It keeps 2\."):
        clipshard.Dataset(project.out, "train", version=1)


@pytest.mark.usefixtures("either_flow")
def test_restore_gives_the_earlier_bytes_with_the_videos_gone(project, command):
    rows = [*project.rows(8), {"id": "short", "video_path": "v0.mp4", "end": 0.5}, {"id": "x", "video_path": "x.mp4"}]
    project.build(rows, num_shards=4, min_seconds=1)
    first = {name: data for name, data in files(project).items() if name != "_meta/train.json"}
    project.build(project.rows(5), num_shards=1, features="quality")
    second = shard_bytes(project.out)
    for path in (*project.folder.glob("*.mp4"), project.manifest):
        path.unlink()
    status, said = command("restore", project.out, "--split", "train")
    assert (status, "Restored version 1 of train as version 3: 8 records" in said) == (0, True)
    assert {
        name: data for name, data in files(project).items() if not name.startswith(("_meta/v", "_meta/train.j"))
    } == first
    assert command("verify", project.out, "--deep")[0] == 0
    assert (command("restore", project.out, "--split", "train")[0], shard_bytes(project.out)) == (0, second)
    assert len(clipshard.Dataset(project.out, "train", version=1)) == 8


def test_restore_refuses_what_is_not_kept_or_not_whole(project, command):
    project.build(project.rows(2))
    words = ("restore", project.out, "--split", "train")
    assert "keeps no earlier version" in command(*words)[1]
    project.build(fps=1)
    assert "no version 7. It keeps 1." in command(*words, "--version=7")[1]
    assert "It has: train" in command(*words[:3], "val")[1]
    (theirs := project.out / "train-00000-of-00009").touch()
    assert "did not write" in command(*words)[1]
    theirs.unlink()
    (shard,) = project.out.glob("_meta/versions/train/train-*")
    shard.write_bytes(bytes(shard.stat().st_size))
    before = files(project)
    status, said = command(*words)
    assert (status, "Version 1 is not whole" in said, files(project)) == (1, True, before)


def test_a_build_that_changes_no_record_makes_no_version_and_expels_none(project):
    project.build(project.rows(3))
    project.build(project.rows(4))
    reader = clipshard.Dataset(project.out, "train")
    os.utime(project.folder / "v0.mp4", (1, 1))
    for rows in (project.rows(4), [{"id": "x", "video_path": "gone.mp4"}, *project.rows(4)[::-1]]):
        assert (project.build(rows)["version"], kept(project)) == (2, [1])
    assert first_numbers(reader) == {f"r{n}": 100 * n for n in range(4)}
    assert dict(clipshard.index(project.out)[["id", "row"]].values) == {"r3": 1, "r2": 2, "r1": 3, "r0": 4}


def test_a_reader_finds_its_index_at_each_step_of_builds_that_make_no_version(project, monkeypatch):
    project.build(rows := project.rows(3))
    split, seen = Split.open(project.out, "train"), []
    project.build(rows[::-1])

    def move(source, target, real=storage.move):
        seen.append(len(next(split.tables())))
        real(source, target)

    monkeypatch.setattr(storage, "move", move)
    assert (project.build([*rows[1:], rows[0]])["version"], seen) == (1, [3])


@pytest.mark.parametrize("at", range(3))
def test_a_second_attempt_at_a_swap_may_overtake_the_first(project, command, monkeypatch, at):
    project.build(project.rows(4))
    before, moves, paths = records(project.out), itertools.count(), SplitPaths(str(project.out), "train")

    def move(source, target, real=storage.move):
        if next(moves) == at:
            swap.finish_interrupted(paths)
        real(source, target)

    monkeypatch.setattr(storage, "move", move)
    assert (project.build(project.rows(5), fps=1)["num_examples"], command("verify", project.out)[0]) == (5, 0)
    assert (command("restore", project.out, "--split=train")[0], records(project.out)) == (0, before)


def test_versions_share_their_unchanged_shards_and_inspect_lists_them(project, command):
    rows = project.rows(8)
    for caption in "abcd":
        rows[0]["caption"] = caption
        project.build(rows, num_shards=4, keep_versions=2)
    stored = list(project.out.glob("_meta/versions/train/train-*"))
    assert (kept(project), [path.name[:11] for path in stored]) == ([2, 3], ["train-00000"] * 2)
    listed = json.loads(command("inspect", project.out, "--json")[1])["splits"]["train"]["versions"]
    assert [(each["version"], each["num_examples"]) for each in listed] == [(4, 8), (3, 8), (2, 8)]
    room = sum(path.stat().st_size for path in stored[0].parent.iterdir() if path.suffix != ".json")
    assert sum(each["extra_size"] for each in listed) == room
    assert command("inspect", project.out)[1].count("kept, in") == 2


def test_keep_versions_0_leaves_no_byte_of_a_clip_whose_row_is_out(project):
    project.build([*project.rows(3), {"id": "unwanted", "video_path": "v9.mp4", "label": "a"}])
    project.build(project.rows(3))
    assert any(b"unwanted" in data for data in files(project).values())
    assert project.build(keep_versions=0)["version"] == 2
    assert not [name for name, data in files(project).items() if b"unwanted" in data or "versions" in name]


def test_a_video_that_is_replaced_by_a_broken_one_of_its_size_is_not_dropped_unasked(project):
    rows = [row | {"mos": n} for n, row in enumerate(project.rows(3))]
    project.build(rows, number_columns="mos")
    (project.folder / "v0.mp4").write_bytes(bytes((project.folder / "v0.mp4").stat().st_size))
    with pytest.raises(clipshard.BuildError, match=r"would be lost.*v0\.mp4"):
        project.build(number_columns="mos", keep="mos > 0", fps=1)


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_restore_frees_no_label_number_that_a_kept_version_has(project, command, split):
    def rows(*labels):
        return [{"id": label, "video_path": f"v{n}.mp4", "label": label} for n, label in enumerate(labels)]

    project.build(rows("a", "b"))
    project.build(rows("a", "b", "cat"))
    assert command("restore", project.out, "--split=train")[0] == 0
    assert project.build(rows("a", "b"))["labels"] == {"a": 0, "b": 1}
    assert project.build(rows("a", "b", "dog"), split=split, keep_versions=3)["labels"] == {"a": 0, "b": 1, "dog": 3}
    assert command("restore", project.out, "--split=train", "--version=2")[0] == 0
    assert Split.open(project.out, "train").description.labels == {"a": 0, "b": 1, "cat": 2}


def test_a_label_that_is_renamed_makes_a_version_and_a_further_one_does_not(project):
    label_map, rows = project.folder / "labels.txt", [{"video_path": "v0.mp4", "label": "a"}]
    for names, version in (("a b", 1), ("a b c", 1), ("a x c", 2)):
        label_map.write_text(names.replace(" ", "\n"))
        assert project.build(rows, label_map=label_map)["version"] == version
    assert Split.open(project.out, "train", 1).description.labels == {"a": 0, "b": 1, "c": 2}


def test_a_restore_makes_an_index_one_file_again_whatever_lies_among_its_parts(project, monkeypatch, command):
    in_small_pieces(monkeypatch, rows=4)
    project.build(project.rows(3), num_shards=3)
    before = shard_bytes(project.out)
    project.build(project.rows(12))
    (index := project.out / "_meta/train.index.parquet").joinpath(".DS_Store").touch()
    (index / "notes.txt").touch()
    assert "notes.txt. Move it away." in command("restore", project.out, "--split=train")[1]
    assert len(clipshard.Dataset(project.out, "train")) == 12
    (index / "notes.txt").unlink()
    assert command("restore", project.out, "--split=train")[0] == 0
    assert (index.is_file(), shard_bytes(project.out)) == (True, before)
