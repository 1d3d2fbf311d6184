"""Records stay in their shards, new ones go to a few, and the size of the pieces changes no result."""

import random
from collections import Counter

import pandas
import pytest

import clipshard
from clipshard import BuildError, UsageError, storage
from clipshard.pipeline import build
from clipshard.steps.publish import placing
from support.datasets import records, shard_bytes, write_manifest
from support.scale import as_on_a_cluster, in_small_pieces
from support.videos import number_of


def clips(first, stop):
    return [
        {"id": f"r{n}", "video_path": f"v{n % 12}.mp4", "end": 0.5, "label": "abc"[n % 3]} for n in range(first, stop)
    ]


def homes(out):
    return dict(clipshard.index(out)[["id", "shard"]].values)


@pytest.mark.parametrize("shuffle", [False, True])
def test_rows_at_the_top_and_in_the_middle_rewrite_one_shard(project, shuffle):
    project.build(rows := clips(0, 400), shuffle_csv=shuffle)
    for place in (0, 200):
        before, lay = shard_bytes(project.out), homes(project.out)
        rows[place:place] = clips(len(rows), len(rows) + 4)
        project.build(rows, shuffle_csv=shuffle)
        after = shard_bytes(project.out)
        assert (list(after), sum(after[name] != before[name] for name in after)) == (list(before), 1)
        assert (lay.items() <= homes(project.out).items(), len(homes(project.out))) == (True, len(rows))


def test_a_hundred_nights_leave_no_shard_above_twice_the_mean():
    rng = random.Random(0)
    sizes = [sum(rng.lognormvariate(15, 0.7) for _ in range(316)) for _ in range(316)]
    for night in range(100):
        lots = {lot: rng.lognormvariate(15, 0.7) for lot in range(round(1000 * 1.01**night))}
        chosen = placing.fill_smallest(sizes, lots)
        for lot, shard in chosen.items():
            sizes[shard] += lots[lot]
        assert sum(sizes[shard] for shard in set(chosen.values())) < 0.05 * sum(sizes)
        assert max(sizes) <= 2 * sum(sizes) / len(sizes)


def test_a_first_build_and_reshard_size_the_shards_by_bytes(project, monkeypatch):
    size = sum(shard["size"] for shard in project.build(project.rows(9))["shards"])
    monkeypatch.setattr(placing, "MEAN_SHARD_BYTES", size // 5 + 10)
    assert [len(project.build(**each)["shards"]) for each in ({}, {"reshard": True}, {})] == [3, 5, 5]
    project.build(out=project.folder / "fresh")
    assert shard_bytes(project.out) == shard_bytes(project.folder / "fresh")


def test_a_split_that_has_outgrown_its_shards_is_told_to_reshard(project, monkeypatch, caplog):
    monkeypatch.setattr(placing, "MEAN_SHARD_BYTES", 2 * project.build(project.rows(1))["shards"][0]["size"])
    for count, reshard, is_told in ((4, False, False), (12, False, True), (12, True, False)):
        caplog.clear()
        project.build(project.rows(count), reshard=reshard)
        assert ("Pass --reshard" in caplog.text) == is_told


def test_a_split_with_the_most_shards_is_not_told_to_reshard(project, monkeypatch, caplog):
    monkeypatch.setattr(placing, "MEAN_SHARD_BYTES", 1)
    monkeypatch.setattr(placing, "MOST_SHARDS", 2)
    assert len(project.build(project.rows(4))["shards"]) == 2
    assert "Pass --reshard" not in caplog.text


def messy():
    rows = [row | {"mos": n % 5} for n, row in enumerate(clips(0, 30))]
    return [row | {"video_path": f"gone{n}.mp4"} if n % 7 == 3 else row for n, row in enumerate(rows)]


@pytest.mark.parametrize("on_a_cluster", [False, True])
@pytest.mark.parametrize("more", [{}, {"shuffle_csv": True, "limit": 20}])
def test_a_build_in_small_pieces_equals_one_in_a_single_piece(project, monkeypatch, command, on_a_cluster, more):
    settings, whole = {"number_columns": "mos", "keep": "mos > 0"} | more, project.folder / "whole"
    split = project.build(messy(), whole, **settings)["split"]
    in_small_pieces(monkeypatch)
    if on_a_cluster:
        as_on_a_cluster(monkeypatch)
    for _ in range(2):
        project.build(**settings)
        assert shard_bytes(project.out, split) == shard_bytes(whole, split)
        for name in ("failures.csv", "dropped.csv"):
            assert (project.out / f"_meta/{split}.{name}").read_text() == (whole / f"_meta/{split}.{name}").read_text()
        for name in (f"_meta/{split}.index.parquet", f"_meta/{split}.dropped.parquet"):
            assert ((project.out / name).is_dir(), (whole / name).is_dir()) == (True, False)
            pandas.testing.assert_frame_equal(*(pandas.read_parquet(out / name) for out in (project.out, whole)))
    assert command("verify", project.out, "--deep")[0] == 0


def test_a_rank_reads_only_its_share_of_the_index(project, monkeypatch):
    from clipshard.readers.pytorch import ClipStream

    in_small_pieces(monkeypatch)
    project.build(clips(0, 32), num_shards=8)
    read, parts, seen = storage.read, Counter(), []
    monkeypatch.setattr(
        storage, "read", lambda path, *at: parts.update([path] * (".parquet" in path)) or read(path, *at)
    )
    for rank in range(4):
        parts.clear()
        seen += [item["id"] for item in ClipStream(project.out, "train", shuffle=True, rank=rank, world_size=4)]
        assert 2 <= len(parts) <= 3  # Opening reads the first record.
    assert sorted(seen) == sorted(row["id"] for row in clips(0, 32))


@pytest.mark.parametrize(
    ("last", "message"),
    [({"id": "r1"}, "line 31.*'r1' is on line 3 too"), ({"label": "d"}, "'d'")],
    ids=["id", "label"],
)
@pytest.mark.usefixtures("either_flow")
def test_a_mistake_in_the_last_row_is_found_before_any_decoding(project, last, message):
    (project.folder / "labels.txt").write_text("a\nb\nc\n")
    with pytest.raises(UsageError, match=message):
        project.build([*clips(0, 29), clips(29, 30)[0] | last], label_map=project.folder / "labels.txt")
    assert not list(project.out.glob("_work/train/media/*"))


@pytest.mark.usefixtures("either_flow")
def test_a_list_that_is_cut_short_is_refused_before_any_decoding(project):
    project.build(clips(0, 12))
    with pytest.raises(BuildError, match="would remove 7 of the 12"):
        project.build(clips(0, 5), fps=1)
    assert not list(project.out.glob("_work/train/media/*"))


def test_a_clusters_workers_need_not_reach_the_label_map(project, monkeypatch):
    from clipshard.pipeline import graph

    as_on_a_cluster(monkeypatch)
    in_small_pieces(monkeypatch)
    (labels := project.folder / "labels.txt").write_text("c\nb\na\n")
    add_build = graph.add_build
    monkeypatch.setattr(graph, "add_build", lambda *given: (labels.unlink(), add_build(*given)))
    assert project.build(clips(0, 9), label_map=labels)["labels"] == {"c": 0, "b": 1, "a": 2}


@pytest.mark.usefixtures("either_flow")
def test_many_lists_make_one_split_and_each_has_its_own_folder(project):
    for number, day in enumerate(("monday", "tuesday")):
        (project.folder / day).mkdir()
        (project.folder / f"v{number}.mp4").rename(project.folder / day / "a.mp4")
        write_manifest(project.folder / day / "train.csv", [{"video_path": "a.mp4", "label": day}])
        found = build(project.folder / "*/train.csv", project.out, project.settings)
        assert (found["split"], found["last_run"]["decoded"], found["num_examples"]) == ("train", 1, number + 1)
    items = clipshard.Dataset(project.out, "train")
    assert {int(item["label"]): number_of(item["frames"][0]) for item in items} == {0: 0, 1: 100}
    assert list(clipshard.index(project.out)["source"]) == ["monday/a.mp4", "tuesday/a.mp4"]


def test_lists_on_the_command_line(project, command, caplog):
    one, two = (write_manifest(project.folder / f"train-{n}.csv", clips(n, n + 2)) for n in (0, 1))
    odd = write_manifest(project.folder / "val[0].csv", clips(0, 1))
    write_manifest(project.folder / "val0.csv", clips(1, 3))
    words = ["build", "--output_path", project.out, "--short_side=32", "--csv_path"]
    assert f"'r1' is on line 3 of {one} too" in command(*words, one, two)[1]
    assert "twice, which would repeat its rows" in command(*words, one, project.folder / "train-*.csv")[1]
    assert (command(*words, one, "--csv_path", two)[0], "Only the last --csv_path" in caplog.text) == (0, True)
    assert "none matches it as a pattern" in command(*words, project.folder / "test-*.csv")[1]
    assert "--split" in command(*words, two, odd)[1]
    assert (command(*words, odd, "--split=val")[0], list(records(project.out, "val"))) == (0, ["r0"])


def test_a_further_list_does_not_rename_the_split_unasked(project):
    one, two = (write_manifest(project.folder / f"train{n}.csv", clips(n, n + 1)) for n in (1, 2))
    build(one, project.out, project.settings)
    with pytest.raises(UsageError, match="Pass --split train1 to add"):
        build([one, two], project.out, project.settings)
    found = build([one, two], project.out, project.settings, split="train1")
    assert (found["num_examples"], found["last_run"]["decoded"]) == (2, 1)


def test_a_further_folder_does_not_lose_videos_that_start_from_the_current_one(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name in ("lists", "new"):
        (project.folder / name).mkdir()
    first = write_manifest(project.folder / "lists/train.csv", clips(0, 2))
    further = write_manifest(project.folder / "new/train.csv", [{"video_path": "../v5.mp4"}])
    build(first, project.out, project.settings)
    with pytest.raises(UsageError, match=r"v0\.mp4 starts from the current folder"):
        build([first, further], project.out, project.settings)
