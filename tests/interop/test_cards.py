"""Hugging Face's datasets loads an export's splits apart, and together. Run `make test-interop`."""

import json
import math
import os

import pytest

from clipshard.pipeline import build, cli
from support.datasets import write_manifest
from support.videos import make_video

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"

either = pytest.mark.parametrize("to", ["folder", "webdataset"])
ANNOTATED = {"number_columns": ["mos"], "span_columns": ["spans"]}
ANNOTATED |= {"conversation_column": "chat", "optional_columns": "chat"}
SAID = [{"role": "user", "content": "<video>Who?"}, {"role": "assistant", "content": "A cat."}]


def add_split(folder, split, count, columns=(), **settings):
    rows = [{"id": f"{split}-{k}", "video_path": "a.mp4", **dict(columns)} for k in range(count)]
    build(write_manifest(folder / f"{split}.csv", rows), folder / "out", short_side=32, workers=1, **settings)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The test list has only videos. Another has the training list's columns, but nothing in them."""
    folder = tmp_path_factory.mktemp("cards")
    make_video(folder / "a.mp4", 0.5)
    columns = {"label": "cat", "caption": "A cat.", "mos": 3.5, "spans": "[[0.1, 0.3]]", "site": "zoo"}
    columns["chat"] = json.dumps(SAID)
    add_split(folder, "trainlist01", 3, columns, context_columns=["site"], **ANNOTATED)
    add_split(folder, "testlist01", 2)
    add_split(folder, "held-out", 1, dict.fromkeys(columns, ""), **ANNOTATED)
    return folder / "out"


def export(out, dest, to, *flags):
    assert cli.run(["export", str(out), str(dest), "--to", to, *flags]) == 0


def loaded(path, cache, **options):
    import datasets

    found = datasets.load_dataset(str(path), cache_dir=cache, **options)
    rows = {name: split.with_format("arrow")[:].to_pylist() for name, split in found.items()}
    return {name: [row.get("json", row) for row in split] for name, split in rows.items()}


@either
@pytest.mark.parametrize("one_by_one", [False, True])
def test_labelled_and_unlabelled_splits_load_under_their_own_names(out, tmp_path, to, one_by_one):
    for flags in [["--split", name] for name in ("testlist01", "trainlist01", "held-out")] if one_by_one else [[]]:
        export(out, tmp_path / "dest", to, *flags)
    found = loaded(tmp_path / "dest", tmp_path / "cache")
    assert {name: sorted(row["id"] for row in rows) for name, rows in found.items()} == {
        "trainlist01": ["trainlist01-0", "trainlist01-1", "trainlist01-2"],
        "testlist01": ["testlist01-0", "testlist01-1"],
        "held_out": ["held-out-0"],
    }
    train, test = found["trainlist01"][0], found["testlist01"][0]
    assert [train[key] for key in ("labels", "label_numbers", "caption", "mos")] == [["cat"], [0], "A cat.", 3.5]
    assert (train["site"], train["segments"]["end_us"]) == ("zoo", [300_000])
    assert [test[key] for key in ("labels", "label_numbers", "caption", "site")] == [[""], [-1], "", ""]
    assert math.isnan(test["mos"])


def test_the_named_loaders_take_a_labelled_and_an_unlabelled_split_too(out, tmp_path):
    names = {"train": "trainlist01", "test": "testlist01"}
    for to, loader, pattern in (("folder", "videofolder", "{}/*"), ("webdataset", "webdataset", "{}-*.tar")):
        export(out, tmp_path / to, to)
        files = {split: str(tmp_path / to / pattern.format(name)) for split, name in names.items()}
        found = loaded(loader, tmp_path / "cache", data_files=files)
        assert {split: rows[0]["label_numbers"] for split, rows in found.items()} == {"train": [0], "test": [-1]}


def test_the_splits_stay_apart_beside_a_readme_of_the_users_own(out, tmp_path):
    (tmp_path / "dest").mkdir()
    (tmp_path / "dest/README.md").write_text("# My clips\n")
    export(out, tmp_path / "dest", "folder")
    assert sorted(loaded(tmp_path / "dest", tmp_path / "cache")) == ["held_out", "testlist01", "trainlist01"]


@either
def test_a_new_export_is_not_taken_from_the_cache(tmp_path, to):
    make_video(tmp_path / "a.mp4", 0.5)
    for caption in ("old", "new"):
        add_split(tmp_path, "train", 1, {"caption": caption})
        export(tmp_path / "out", tmp_path / "dest", to)
        assert loaded(tmp_path / "dest", tmp_path / "cache")["train"][0]["caption"] == caption


@either
def test_conversations_load_beside_splits_that_have_none(out, tmp_path, to):
    export(out, tmp_path / "dest", to)
    found = {name: rows[0]["conversations"] for name, rows in loaded(tmp_path / "dest", tmp_path / "cache").items()}
    filler = [[{"role": "", "content": ""}]]
    assert found == {"trainlist01": [SAID], "testlist01": filler, "held_out": filler}
