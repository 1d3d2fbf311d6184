"""No mishap, append, restore or kill loses a record or a kept version. `make test-mishaps` has 100 kills."""

import os
import random
import shutil
import signal

import pytest

import clipshard
from clipshard.dataset import versions
from clipshard.dataset.split import Split
from clipshard.dataset.verify import split_faults
from support.datasets import records, shards, write_manifest
from support.mishaps import cut_short, replace_by_a_page, run_until
from support.scale import in_small_pieces
from support.videos import number_of

SEEDS, KILLS = (4, 25) if os.environ.get("CLIPSHARD_MISHAPS") == "all" else (1, 8)
MISHAPS = ["spoil", "spoil", "put back", "relabel", "unlist", "append", "append", "settings", "reshard", "shard"]


def read(split):
    return {entry.id: split.record(entry) for batch in split.batches(99) for entry in batch}


class Story:
    def __init__(self, project, stock, rng):
        self.project, self.stock, self.rng = project, stock, rng
        self.rows, self.spare, self.spoiled = project.rows(4), project.rows(12)[4:], set()
        self.flags = {"max_failure_rate": 1, "max_removed_rate": 1, "num_shards": 2}
        self.readers, self.kills, self.restores = {}, 0, 0

    def mishap(self, kind):
        rng, row = self.rng, self.rng.choice(self.rows)
        video = self.project.folder / row["video_path"]
        if kind == "spoil" and video.exists() and row is not self.rows[0]:
            rng.choice([cut_short, replace_by_a_page, os.unlink])(video)
            self.spoiled.add(video.name)
        elif kind == "put back":
            self.put_back({video.name})
        elif kind == "relabel":
            row["caption"] = str(rng.random())
        elif kind == "unlist" and row is not self.rows[0]:
            self.spare.append(self.rows.pop(self.rows.index(row)))
        elif kind == "append" and self.spare:
            self.rows.insert(rng.randint(1, len(self.rows)), self.spare.pop(0))
        elif kind == "settings":
            self.flags["jpeg_quality"] = rng.choice([80, 90])
        elif kind == "reshard":
            self.flags["num_shards"] = rng.randint(1, 4)
        elif kind == "shard" and shards(self.project.out):
            rng.choice(shards(self.project.out)).unlink()
            self.readers.clear()  # Any version may have shared it.

    def put_back(self, names):
        for name in names:
            shutil.copy(self.stock / name, self.project.folder)
        self.spoiled -= names

    def run(self, words, staying):
        """Run a command until it ends by itself. Each kill leaves the `staying` versions readable."""
        while True:
            part, most = self.rng.choice([("/out", 60), ("/_meta", 25), ("/versions", 10), ("/out/train-", 4)])
            if (status := run_until(words, part, self.rng.randint(1, most))) != -signal.SIGKILL:
                return status
            self.kills += 1
            self.check_readers(staying)
            if self.rng.random() < 0.2:
                shutil.rmtree(self.project.out / "_work", ignore_errors=True)

    def check_readers(self, numbers):
        for split, expected in (self.readers[number] for number in numbers if number in self.readers):
            assert read(split) == expected

    def kept(self):
        split = Split.open(self.project.out, "train")
        return [*versions.kept_numbers(split.paths), split.description.version]

    def build(self):
        project, keep, before = self.project, self.rng.choice([0, 1, 1, 2, 3]), self.kept()
        write_manifest(project.manifest, self.rows)
        words = project.flags(*(f"--{name}={value}" for name, value in self.flags.items()), f"--keep_versions={keep}")
        staying = before[max(len(before) - keep, 0) :]
        if status := self.run(words, staying):
            # A refusal needs a cause, and putting the videos back must end it.
            assert (status, bool(self.spoiled & {row["video_path"] for row in self.rows})) == (1, True)
            self.put_back(set(self.spoiled))
            assert self.run(words, staying) == 0
        wanted = {row["id"]: row for row in self.rows if row["id"] in self.had or row["video_path"] not in self.spoiled}
        items = list(clipshard.Dataset(project.out, "train", keys=["id", "frames", "captions"]))
        assert sorted((item["id"], number_of(item["frames"][0]), list(item["captions"])) for item in items) == sorted(
            (name, 100 * int(name[1:]), [row["caption"]] if "caption" in row else []) for name, row in wanted.items()
        )
        after = self.kept()
        assert after == (before if keep and after[-1] == before[-1] else [*staying, after[-1]])

    def restore(self):
        before = self.kept()
        if whole := [number for number in before[:-1] if number in self.readers]:
            number, self.restores = self.rng.choice(whole), self.restores + 1
            assert self.run(["restore", self.project.out, "--split=train", f"--version={number}"], before) == 0
            assert (records(self.project.out), self.kept()[: len(before)]) == (self.readers[number][1], before)

    def look(self):
        """The split is whole, so is every version that is kept, and no other file is left."""
        split = Split.open(self.project.out, "train")
        self.readers.setdefault(split.description.version, (split, found := read(split)))
        self.had = set(found)
        self.check_readers(self.kept())
        assert list(split_faults(split, deep=False)) == []
        kept = versions.kept_versions(split.paths)
        needed = {path for each in kept for path in versions.own_files(split.paths, each, split.description)}
        assert {
            str(path) for path in self.project.out.glob("_meta/versions/train/*") if path.suffix != ".json"
        } <= needed


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_sequence_of_mishaps_loses_a_listed_rows_record_or_a_kept_version(project, stock, seed, monkeypatch):
    in_small_pieces(monkeypatch)
    story = Story(project, stock, rng := random.Random(seed))
    project.build(story.rows, **story.flags)
    story.look()
    while story.kills < KILLS or not story.restores:
        for kind in rng.sample(MISHAPS, 2):
            story.mishap(kind)
        story.build()
        story.look()
        if rng.random() < 0.5:
            story.restore()
            story.look()
