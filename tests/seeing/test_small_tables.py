"""The tools give the same results however the index is cut into tables."""

import json
import shutil

import pyarrow as pa
import pytest

import clipshard
from clipshard.dataset.index import Index
from clipshard.dataset.split import Split
from clipshard.export.job import plan_exports
from clipshard.pipeline import build
from support.datasets import write_manifest


@pytest.fixture(scope="module")
def mixed(videos, tmp_path_factory):
    """train has 24 records and 6 dropped clips, with ties in `mos`. val has two of its three videos."""
    folder, names = tmp_path_factory.mktemp("mixed"), ("moving.mp4", "black.mp4", "still.mp4")
    rows = [
        {"id": f"c{k}", "video_path": names[k % 3], "end": 0.2 + k % 4 / 10, "mos": k % 5, "label": "ab "[k // 10]}
        for k in range(30)
    ]
    settings = {"video_root_path": videos, "short_side": 32, "number_columns": ["mos"], "workers": 1}
    train = write_manifest(folder / "train.csv", rows)
    build(train, folder / "out", features=["quality"], keep="mos < 4", num_shards=2, **settings)
    build(write_manifest(folder / "val.csv", rows[:2]), folder / "out", **settings)
    return folder / "out"


def cut_tables(monkeypatch, size):
    for owner, name in ((Index, "tables"), (Split, "tables"), (Split, "dropped_tables")):

        def tables(self, columns=None, real=getattr(owner, name)):  # noqa: B008
            if found := list(real(self, columns)):
                whole = pa.concat_tables(found)
                yield from (whole.slice(start, size) for start in range(0, len(whole), size))

        monkeypatch.setattr(owner, name, tables)


@pytest.mark.parametrize("size", [1, 5])
def test_results_do_not_depend_on_the_size_of_the_tables(command, mixed, tmp_path, monkeypatch, size):
    out = shutil.copytree(mixed, tmp_path / "out")

    def results():
        calls = [["duplicates"], ["verify"], ["report"], ["inspect", "--json"]]
        calls += [["inspect", "--id", name] for name in ("c28", "c29", "absent")]
        shutil.rmtree(out / "_meta/signatures", ignore_errors=True)
        (out / "_meta/duplicates.csv").unlink(missing_ok=True)
        return (
            [command(*words, out) for words in calls],
            [(out / "_meta" / name).read_text() for name in ("report.html", "duplicates.csv")],
            [job.destination.fingerprint for job in plan_exports(str(out), str(tmp_path / "dest"), "folder", None)],
            clipshard.index(out).to_json(),
        )

    whole = results()
    assert [result.status for result in whole[0]] == [0, 0, 0, 0, 0, 2, 2]
    assert "2 videos are in both train and val." in whole[0][2].out
    assert json.loads(whole[0][3].out)["splits"]["train"]["scores"]["mos"] == [0, 1.5, 3]
    cut_tables(monkeypatch, size)
    assert results() == whole


def test_verify_names_an_id_that_two_tables_have(command, mixed, monkeypatch):
    real = Split.tables
    monkeypatch.setattr(
        Split, "tables", lambda self, columns=None: [*real(self, columns), next(real(self, columns))[1:2]]
    )
    repeated = clipshard.index(mixed, "train")["id"][1]
    result = command("verify", mixed, "--split", "train")
    assert (result.status, result.out.count("lists the id")) == (1, 1)
    assert f"lists the id {repeated!r} 2 times." in result.out
