"""Several lists give the rows that one list of them all would."""

import json

import pytest

from clipshard.manifest.read import read_manifest
from clipshard.settings.config import resolve
from support.scale import in_small_pieces


@pytest.fixture
def lists(tmp_path, monkeypatch):
    """Return a function that saves some lists by their names, and reads those that `csv_path` names."""
    monkeypatch.chdir(tmp_path)

    def lists(contents, csv_path=None, **settings):
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_manifest(resolve(None, {"csv_path": csv_path or list(contents), **settings}))

    return lists


@pytest.mark.parametrize(
    ("names", "glob", "split"),
    [
        ("train_v2.csv train_v2_more.csv", None, "train_v2"),
        ("train_v2.csv train_v2_more.csv", "train_v2*.csv", "train_v2"),
        ("fold1-a.csv fold1-b.csv", "fold1-*.csv", "fold1"),
        ("ucf101-1.csv ucf101-2.csv", None, "ucf101"),
        ("train10.csv train11.csv", None, "train"),
        ("train-2026-01.csv train-2026-02.csv", None, "train"),
        ("train-00001.csv train-00002.csv", "train-0*.csv", "train"),
    ],
)
def test_the_split_has_the_name_that_its_lists_begin_with(lists, names, glob, split):
    assert lists(dict.fromkeys(names.split(), "video_path\na.mp4\n"), glob).split == split


@pytest.mark.parametrize(
    ("first", "second", "glob", "stored"),
    [
        ("../v/0.mp4", "../v/0.mp4", "*/train.csv", "v/0.mp4"),
        ("../v/0.mp4", "../v/0.mp4", None, "../v/0.mp4"),
        ("0.mp4", "../a/0.mp4", None, "0.mp4"),
    ],
)
def test_a_video_has_one_path_from_whichever_folder_it_is_listed(lists, first, second, glob, stored):
    contents = {"a/train.csv": f"video_path,label\n{first},cat\n", "b/train.csv": f"video_path,label\n{second},dog\n"}
    (row,) = lists(contents, glob, merge_rows=True).rows
    assert (row.video_path, row.location, row.labels) == (stored, stored, ("cat", "dog"))


def test_a_path_that_climbs_out_of_a_linked_folder_leads_where_the_system_takes_it(lists, tmp_path):
    (tmp_path / "store/lists").mkdir(parents=True)
    (tmp_path / "a").symlink_to("store/lists")
    (row,) = lists({"a/train.csv": "video_path\n../v/0.mp4\n"}, "*/train.csv").rows
    assert row.location == "store/v/0.mp4"


def test_a_glob_passes_over_a_datasets_own_files_unless_it_names_their_folder(lists):
    names = ("monday/train.csv", "out/_meta/train.dropped.csv", "out/_work/train/train.csv")
    contents = dict.fromkeys(names, "video_path\na.mp4\n")
    assert [row.video_path for row in lists(contents, "**/train*.csv").rows] == ["monday/a.mp4"]
    assert [row.video_path for row in lists({}, "*/_meta/train*.csv").rows] == ["out/_meta/a.mp4"]


def lines(*rows):
    return "".join(json.dumps({"video_path": "a.mp4", "s": [[0, 1], [1, 2]]} | row) + "\n" for row in rows)


SPANS = {"span_columns": "s", "spans_as": "clips"}


def test_a_list_that_fits_its_spans_by_chance_is_not_dealt_out_in_a_further_list(lists):
    contents = {
        "train-1.jsonl": lines({"tags": list("xyz")}, {"tags": ["x"]}),
        "train-2.jsonl": lines({"tags": list("ab")}),
    }
    rows = lists(contents, context_columns="tags", **SPANS).rows
    assert [json.loads(dict(row.context)["tags"]) for row in rows[-2:]] == [["a", "b"]] * 2


def test_a_value_for_each_span_is_found_past_a_first_block_that_has_no_spans(lists, monkeypatch):
    in_small_pieces(monkeypatch, block_bytes=200)
    contents = {"train.jsonl": lines(*[{"s": [], "mos": []}] * 20, *[{"mos": [3, 4]}] * 2)}
    assert [dict(row.numbers)["mos"] for row in lists(contents, number_columns="mos", **SPANS).rows] == [3, 4, 3, 4]
