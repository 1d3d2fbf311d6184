"""`verify` names the shard and the record."""

import errno
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from clipshard import storage
from clipshard.steps.plan.blobs import StagedBlob
from support.datasets import shards


@pytest.fixture(scope="module")
def built(stock, tmp_path_factory):
    from clipshard.pipeline import build
    from support.datasets import write_manifest

    folder = tmp_path_factory.mktemp("verify")
    rows = [{"id": f"r{n}", "video_path": stock / f"v{n}.mp4", "label": "ab"[n % 2]} for n in range(4)]
    build(write_manifest(folder / "train.csv", rows), folder / "out", short_side=32, decode_audio=True)
    return folder / "out"


def flip_in_the_second_record(out):
    data = bytearray(shards(out)[1].read_bytes())
    data[-100] ^= 1
    shards(out)[1].write_bytes(data)


def cut_between_records(out):
    first = pq.read_table(out / "_meta/train.index.parquet").to_pylist()[0]
    shards(out)[0].write_bytes(shards(out)[0].read_bytes()[: first["length"]])


def edit_description(**changes):
    def edit(out):
        path = out / "_meta/train.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (flip_in_the_second_record, "train-00001-of-00002, record 1 (id 'r3') is damaged"),
        (cut_between_records, "train-00000-of-00002, record 1 (id 'r2') is cut short"),
        (lambda out: shards(out)[0].unlink(), "train-00000-of-00002 is missing"),
        (lambda out: shutil.copy(*shards(out)), "train-00001-of-00002, record 0 (id 'r1')"),
        (lambda out: (out / "train-00000-of-00005").touch(), "is named like a shard"),
        (lambda out: (out / "_meta/train.index.parquet").write_text("x"), "train.index.parquet is damaged"),
        (lambda out: (out / "_meta/train.failures.csv").unlink(), "train.failures.csv is missing"),
        (lambda out: (out / "_meta/train.json").write_text("{"), "train.json is damaged"),
        (edit_description(num_examples=5), "don't add up"),
        (edit_description(labels={"a": 1, "b": 0}), "(id 'r0') numbers ['a'] as [0]"),
        (edit_description(format_version=99), "Upgrade clipshard"),
    ],
)
def test_damage_is_named(built, tmp_path, command, damage, words):
    out = Path(shutil.copytree(built, tmp_path / "out"))
    assert command("verify", out, "--deep")[0] == 0
    damage(out)
    status, said = command("verify", out)
    assert (status, words in said) == (1, True), said


def test_only_a_deep_check_finds_a_frame_that_was_wrong_when_it_was_written(project, command, monkeypatch):
    load = StagedBlob.load
    monkeypatch.setattr(StagedBlob, "load", lambda self: load(self).replace(b"\xff\xd8\xff", b"bad", 1))
    project.build(project.rows(1))
    assert command("verify", project.out)[0] == 0
    status, said = command("verify", project.out, "--deep")
    assert (status, "'r0'" in said, "can't be decoded" in said) == (1, True, True)


def test_a_type_of_a_later_release_is_not_called_damage(project, command):
    (first, *others) = project.build(project.rows(1), features="quality")["fields"]
    edit_description(fields=[first | {"codec": "later"}, *others])(project.out)
    status, said = command("verify", project.out)
    assert (status, "Upgrade clipshard" in said, "record 0" in said) == (1, True, False), said


def test_an_index_that_may_not_be_read_is_not_called_damaged_or_built_anew(project, command, monkeypatch):
    project.build(project.rows(1))
    read = storage.read

    def refusing(path, *arguments, **options):
        if path.endswith("train.index.parquet"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return read(path, *arguments, **options)

    monkeypatch.setattr(storage, "read", refusing)
    for words in (["verify", project.out], project.flags()):
        status, said = command(*words)
        assert (bool(status), "Permission denied" in said, "damaged" in said) == (True, True, False), said


def test_a_folder_with_no_dataset_is_a_wrong_call(tmp_path, command):
    assert command("verify", tmp_path)[0] == 2
