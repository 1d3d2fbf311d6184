"""`clipshard export` and `ReadDataset`, on datasets whose videos and manifests are gone."""

import hashlib
import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import apache_beam as beam
import av
import numpy as np
import pytest
import yaml
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

import clipshard
from clipshard import storage
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError, UsageError
from clipshard.export.card import write_card
from clipshard.export.job import plan_exports
from clipshard.export.names import Keys
from clipshard.pipeline import build, cli
from clipshard.steps.read_back import clips_of_shard
from clipshard.transforms import BuildExamples, ReadDataset
from support.datasets import write_manifest
from support.videos import chirp, make_video, number_of

FORMAT_1 = Path(__file__).parents[1] / "data" / "format1" / "out"
IDS = ["plain", "../../outside", "/etc/a.b", "Twin", "twin", "x" * 300, "ü ?*"]
ROWS = [
    {"id": name, "video_path": "a.mov", "start": k / 10, "end": (2 * k + 2) / 10, "site": f"s{k}", "mos": k + 0.72}
    | ({"label": "cat", "caption": "A cät."} if k == 6 else {})
    for k, name in enumerate(IDS)
]


def make_dataset(folder, rows=ROWS, **settings):
    make_video(folder / "in" / "a.mov", size=(96, 64), audio="pcm_s16le", audio_rate=16000)
    common = {"short_side": "native", "sample_rate": 16000, "shuffle_csv": False, "num_shards": 1, "workers": 1}
    build(write_manifest(folder / "in" / "train.csv", rows), folder / "out", **common | settings)
    shutil.rmtree(folder / "in")
    return folder / "out"


@pytest.fixture(scope="module")
def compact(tmp_path_factory):
    columns = {"context_columns": ["site"], "number_columns": ["mos"], "features": ["log_mel"]}
    return make_dataset(tmp_path_factory.mktemp("compact"), config="compact", decode_audio=True, **columns)


def export(out, dest, to, *flags):
    return cli.run(["export", str(out), str(dest), "--to", to, *flags])


def export_without_beam(out, dest, to, split="train"):
    (job,) = plan_exports(str(out), str(dest), to, split)
    export_job(job)


def export_job(job):
    """Take the pipeline's steps by hand, in a tenth of its time."""

    def create(path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return open(path, "wb")

    job.destination.remove(job.find_leftovers())
    for shard, keys in job.pieces():
        job.write_piece(shard, keys, 1, create, lambda records: None)
    job.finish(len(job.shards), create)


def files(folder):
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in found}


def samples_in(tars):
    samples = {}
    for path in tars:
        with tarfile.open(path) as tar:
            for member in tar:
                key, _, ending = member.name.partition(".")
                assert key not in samples or key == list(samples)[-1], "a sample's members are adjacent"
                samples.setdefault(key, {})[ending] = tar.extractfile(member).read()
    return {json.loads(sample["json"])["id"]: sample for sample in samples.values()}


def decoded(data):
    with av.open(io.BytesIO(data)) as container:
        if container.streams.video:
            return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)]) / 32768


def stored(out):
    split = Split.open(out, "train")
    with split.index() as index:
        return {entry.id: split.record(entry) for entry in index.at(range(split.description.num_examples))}


@pytest.fixture(scope="module")
def tars(compact):
    assert export(compact, compact.parent / "tars", "webdataset") == 0
    return samples_in([compact.parent / "tars" / "train-00000.tar"])


def test_every_tar_sample_has_every_member(tars):
    assert sorted(tars) == sorted(IDS)
    assert {tuple(sample) for sample in tars.values()} == {("json", "txt", "mp4", "flac", "log_mel.npy")}
    assert [tars[name]["txt"].decode() for name in IDS] == [""] * 6 + ["A cät."]


def test_a_sample_has_its_clips_frames_sound_and_features(tars, compact):
    sample = tars["Twin"]
    (item,) = (item for item in clipshard.Dataset(compact, "train") if item["id"] == "Twin")
    assert list(map(number_of, decoded(sample["mp4"]))) == [9, 12, 15, 18, 21]
    np.testing.assert_allclose(decoded(sample["flac"]), chirp(0.3, 8000, 16000), atol=1e-3)
    assert np.array_equal(np.load(io.BytesIO(sample["log_mel.npy"])), item["log_mel"])
    assert json.loads(sample["json"]) == {
        "id": "Twin",
        "video_path": "a.mov",
        "start_us": 300_000,
        "end_us": 800_000,
        "caption": "",
        "labels": [],
        "label_numbers": [],
        "frames": 5,
        "height": 64,
        "width": 96,
        "frame_rate": 10,
        "timestamps": list(range(300_000, 800_000, 100_000)),
        "sample_rate": 16000,
        "has_audio": True,
        "site": "s3",
        "mos": 3.72,
    }


def test_stored_video_and_sound_are_copied(tars, compact):
    records = stored(compact)
    for name in IDS:
        with av.open(io.BytesIO(tars[name]["mp4"])) as file:
            packets = [bytes(packet) for packet in file.demux(video=0)]
        assert packets[0]
        assert b"".join(packets) in records[name]
        assert tars[name]["flac"] in records[name]


def test_a_label_is_among_the_samples_that_a_schema_is_taken_from(tars):
    assert any(json.loads(sample["json"])["labels"] for sample in list(tars.values())[:5])


def test_no_id_leads_out_of_the_folder_or_onto_another_clips_files(compact, tmp_path):
    assert export(compact, tmp_path / "a" / "b", "folder") == 0
    folder = tmp_path / "a" / "b" / "train"
    lines = [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]
    listed = [name for line in lines for name in line["files"]]
    listed += [line["video"].removesuffix(".mp4") + ".txt" for line in lines]
    assert [line["id"] for line in lines] == IDS
    assert lines[0]["files"] == [lines[0]["file_name"], "plain.flac", "plain.log_mel.npy"]
    assert len({name.lower() for name in listed}) == 28
    shown = [name for name in files(tmp_path) if "/.clipshard/" not in name]
    assert sorted(shown) == ["a/b/README.md", *sorted(f"a/b/train/{name}" for name in [*listed, "metadata.jsonl"])]


def test_the_first_releases_datasets_are_encoded_for_export(tmp_path, capsys):
    assert export(FORMAT_1, tmp_path, "webdataset") == 0
    assert re.search(r"Exporting: \d+ clips", capsys.readouterr().err)
    for split in ("train", "packed"):
        samples, items = samples_in(sorted(tmp_path.glob(f"{split}-*.tar"))), list(clipshard.Dataset(FORMAT_1, split))
        assert list(samples) == [item["id"] for item in items]
        for item in items:
            height, width = item["frames"].shape[1:3]
            frames = np.array(decoded(samples[item["id"]]["mp4"]), int)[:, :height, :width]
            assert np.abs(frames - item["frames"]).mean() < 6


def test_features_alone_are_named_for_their_videos(tmp_path):
    out = make_dataset(tmp_path, [{"video_path": "a.mov"}], frame_format="none", features=["log_mel"])
    export_without_beam(out, tmp_path / "dest", "folder")
    assert list(files(tmp_path / "dest" / "train")) == ["a.mov.npy", "metadata.jsonl"]
    assert np.array_equal(np.load(tmp_path / "dest/train/a.mov.npy"), clipshard.Dataset(out, "train")[0]["log_mel"])


@pytest.mark.parametrize("paths", [["x/a.mp4", "y/A.mp4"], ["a.mp4", "a.mp4"], ["a.mp4", ".."], ["a.mp4", "b\\c"]])
def test_videos_whose_names_clash_or_are_odd_leave_the_naming_to_ids(paths):
    clips = [("one", paths[0], 0), ("two", paths[1], 0)]
    keys = Keys.of(lambda: clips, by_source=False, prefer_videos=True)
    assert [keys.key(*clip) for clip in clips] == ["one", "two"]


@pytest.mark.parametrize(("to", "moves"), [("webdataset", 1), ("folder", 2)])
def test_a_stopped_export_goes_on_to_the_same_bytes(tmp_path, monkeypatch, to, moves):
    export_without_beam(FORMAT_1, tmp_path / "whole", to)
    real, left = storage.move, iter(range(moves))

    def move(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "move", move)
        with pytest.raises(KeyboardInterrupt):
            export_without_beam(FORMAT_1, tmp_path / "stopped", to)
    assert files(tmp_path / "stopped") != files(tmp_path / "whole")
    export_without_beam(FORMAT_1, tmp_path / "stopped", to)
    assert files(tmp_path / "stopped") == files(tmp_path / "whole")


def test_somebody_elses_file_stops_the_export_before_it_writes(tmp_path, capsys):
    (tmp_path / "train-00001.tar").write_text("mine")
    before = files(tmp_path)
    assert export(FORMAT_1, tmp_path, "webdataset") == 2
    assert "train-00001.tar is in the way" in capsys.readouterr().err
    assert files(tmp_path) == before


def test_finished_files_are_left_alone_and_edited_ones_are_not_replaced(tmp_path):
    export_without_beam(FORMAT_1, tmp_path, "webdataset")
    first, second = sorted(tmp_path.glob("*.tar"))
    inode = first.stat().st_ino
    second.write_text("edited")
    with pytest.raises(UsageError, match="was changed since"):
        export_without_beam(FORMAT_1, tmp_path, "webdataset")
    assert second.read_text() == "edited"
    second.unlink()
    export_without_beam(FORMAT_1, tmp_path, "webdataset")
    assert (first.stat().st_ino, tarfile.is_tarfile(second)) == (inode, True)


def test_an_export_of_a_changed_dataset_removes_only_its_own_files(compact, tmp_path):
    export_without_beam(FORMAT_1, tmp_path, "webdataset")
    (tmp_path / "train-00007.tar").write_text("mine")
    export_without_beam(compact, tmp_path, "webdataset")
    assert sorted(path.name for path in tmp_path.glob("*.tar")) == ["train-00000.tar", "train-00007.tar"]
    assert sorted(samples_in([tmp_path / "train-00000.tar"])) == sorted(IDS)


def test_twins_in_two_shards_get_hashes_and_each_piece_holds_only_its_own(tmp_path):
    out = make_dataset(tmp_path, ROWS[3:5], num_shards=2)
    (job,) = plan_exports(str(out), str(tmp_path / "dest"), "folder", None)
    assert [len(keys.twins) for _, keys in job.pieces()] == [1, 1]
    export_without_beam(out, tmp_path / "dest", "folder")
    assert sorted(path.name[:5] for path in tmp_path.glob("dest/train/*.mp4")) == ["Twin~", "twin~"]


@pytest.mark.parametrize("rows", [[ROWS[0], ROWS[3]], ROWS[:3]], ids=["as many", "more"])
def test_an_export_stays_on_its_version_for_as_long_as_that_is_kept(tmp_path, rows):
    out = make_dataset(tmp_path, ROWS[:2])
    (job,) = plan_exports(str(out), str(tmp_path / "dest"), "folder", None)
    (late,) = plan_exports(str(out), str(tmp_path / "late"), "folder", None)
    make_dataset(tmp_path, rows)
    export_job(job)
    lines = (tmp_path / "dest/train/metadata.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == sorted(row["id"] for row in ROWS[:2])
    make_dataset(tmp_path, rows, keep_versions=0)
    with pytest.raises(DatasetError, match="was rebuilt, and version 1"):
        export_job(late)


@pytest.mark.parametrize("most_listed", [0, 100])
def test_a_file_in_the_way_is_found_with_or_without_a_listing(tmp_path, monkeypatch, most_listed):
    monkeypatch.setattr("clipshard.export.destination._MOST_LISTED", most_listed)
    export_without_beam(FORMAT_1, tmp_path, "webdataset")
    (tmp_path / ".clipshard/train.webdataset/00001.json").unlink()
    (job,) = plan_exports(str(FORMAT_1), str(tmp_path), "webdataset", "train")
    with pytest.raises(UsageError, match=r"train-00001\.tar is in the way"):
        job.find_leftovers()
    (tmp_path / "train-00001.tar").unlink()
    assert job.find_leftovers().pieces == []


@pytest.mark.parametrize("offset", [30, -30], ids=["head", "media"])
def test_a_damaged_record_fails_the_export(compact, tmp_path, offset):
    shard = shutil.copytree(compact, tmp_path / "out") / "train-00000-of-00001"
    content = bytearray(shard.read_bytes())
    content[offset] ^= 1
    shard.write_bytes(content)
    with pytest.raises(DatasetError, match="is damaged"):
        export_without_beam(shard.parent, tmp_path / "dest", "webdataset")
    assert not list((tmp_path / "dest").glob("*.tar"))
    with pytest.raises(DatasetError, match="is damaged"):
        [clip.record() for clip in clips_of_shard(Split.open(shard.parent, "train"), 0)]


def test_wrong_places_are_usage_errors(compact, tmp_path):
    (tmp_path / "file").touch()
    places = [(tmp_path, tmp_path / "dest"), (compact, f"{compact}/."), (compact, tmp_path / "file")]
    assert [export(out, dest, "folder") for out, dest in places] == [2, 2, 2]


def test_a_trial_set_is_exported_only_if_it_is_named(tmp_path):
    out = make_dataset(tmp_path, ROWS[:2], limit=1)
    (trial,) = (path.stem for path in out.glob("_meta/*.json"))
    with pytest.raises(UsageError, match=f"name it: --split {trial}"):
        plan_exports(str(out), str(tmp_path / "dest"), "folder", None)
    make_dataset(tmp_path, ROWS[:2])
    for named, exported in ((None, "train"), (trial, trial)):
        assert [job.target.split for job in plan_exports(str(out), str(tmp_path / "dest"), "folder", named)] == [
            exported
        ]
    (out / f"_meta/{trial}.publishing").write_text("{}")
    assert [job.target.split for job in plan_exports(str(out), str(tmp_path / "dest"), "folder", None)] == ["train"]


def add_to_card(dest, split):
    export_without_beam(FORMAT_1, dest, "webdataset", split)
    return write_card(plan_exports(str(FORMAT_1), str(dest), "webdataset", split))


def listed(card):
    configs = next(yaml.safe_load_all(card.read_text()))["configs"]
    return {each["split"]: each["path"] for config in configs for each in config["data_files"]}


def test_the_card_lists_the_splits_whose_files_are_in_the_folder(tmp_path):
    assert add_to_card(tmp_path, "train") == add_to_card(tmp_path, "packed") == []
    assert listed(tmp_path / "README.md") == {"train": ["train-?????.tar"], "packed": ["packed-?????.tar"]}
    for path in tmp_path.glob("train-*.tar"):
        path.unlink()
    add_to_card(tmp_path, "packed")
    assert list(listed(tmp_path / "README.md")) == ["packed"]


def test_a_readme_of_the_users_own_stays_and_the_splits_are_listed_beside_it(tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    assert add_to_card(tmp_path, "train") == add_to_card(tmp_path, "packed") == []
    assert (tmp_path / "README.md").read_text() == "Mine"
    assert sorted(listed(tmp_path / ".huggingface.yaml")) == ["packed", "train"]


def test_a_card_that_was_edited_is_not_replaced_or_overruled(tmp_path):
    add_to_card(tmp_path, "train")
    (tmp_path / "README.md").write_text(edited := (tmp_path / "README.md").read_text() + "Licence: mine\n")
    assert add_to_card(tmp_path, "packed") == ["packed"]
    assert (tmp_path / "README.md").read_text() == edited
    assert not (tmp_path / ".huggingface.yaml").exists()


def test_read_dataset_gives_clips_that_make_the_same_records(compact):
    with beam.Pipeline(FnApiRunner()) as pipeline:
        records = pipeline | ReadDataset(compact, "train") | BuildExamples()
        assert_that(records, equal_to(list(stored(compact).values())))


def test_the_first_releases_records_come_back_whole():
    clips = [clip for shard in range(2) for clip in clips_of_shard(Split.open(FORMAT_1, "train"), shard)]
    assert {clip.id: clip.record() for clip in clips} == stored(FORMAT_1)


def test_annotations_survive_reading_back_and_exporting(tmp_path):
    box = {"x1": 0.3, "y1": 0.2, "x2": 0.6, "y2": 0.7, "what": "dog"}
    rows = [{"id": "a", "video_path": "a.mov", "end": 0.4, "spans": "[[0.1, 0.3]]", "act": "run"} | box]
    spans = {"span_columns": ["spans"], "span_label_column": "act", "segment_seconds": 0.2, "center_crop": True}
    out = make_dataset(tmp_path, rows, box_columns=["x1", "y1", "x2", "y2"], box_label_column="what", **spans)
    clips = list(clips_of_shard(Split.open(out, "train"), 0))
    assert {clip.id: clip.record() for clip in clips} == stored(out)
    assert [(each.left, each.right) for each in clips[0].row.boxes] == [pytest.approx((0.2, 0.65))] * 2
    export_without_beam(out, tmp_path / "dest", "folder")
    line = json.loads((tmp_path / "dest/train/metadata.jsonl").read_text().splitlines()[1])
    assert (line["id"], line["labels"]) == ("a#1", ["run", "dog"])
    assert (line["segments"]["start_us"], line["segments"]["end_us"]) == ([200_000], [300_000])
    assert line["boxes"]["box"] == [pytest.approx([0.2, 0.2, 0.7, 0.65])] * 2
