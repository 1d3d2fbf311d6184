"""What is easy to get wrong draws a warning or a clear error."""

import dataclasses
import json
import shutil
import unicodedata

import apache_beam as beam
import pytest

from clipshard import BuildError, UsageError, storage
from clipshard.dataset.claim import Claim, write_claim
from clipshard.manifest.locate import find
from clipshard.settings.config import resolve
from clipshard.steps.plan import job as jobs
from clipshard.steps.plan.checking import check_job
from clipshard.steps.plan.claiming import claimed
from clipshard.transforms import BuildExamples, ExtractClips, ReadManifest, WriteShards
from support.datasets import description, examples_in, failures, frame_numbers, write_manifest


def test_changed_settings_and_splits_that_differ_are_named(project, command, caplog):
    options = {"beam_options": ["--s3_region_name=x"]}
    project.build(project.rows(1), decode_audio=True, **options)
    assert storage.options() == {}
    project.build(project.rows(1), manifest="validation.csv", decode_audio=True)
    project.build()
    assert "decoded afresh: decode_audio (off against on)" in caplog.text
    assert "'train' and 'validation' differ in decode_audio" in caplog.text
    assert "differ in decode_audio" in command("verify", project.out)[1]

    broken = description(project.out)
    del broken["settings"]["video_root_path"]
    (project.out / "_meta/train.json").write_text(json.dumps(broken))
    assert "train.json is damaged" in command("verify", project.out)[1]
    with pytest.raises(UsageError, match="--overwrite"):
        project.build()


@pytest.mark.parametrize(("listed", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_name_is_found_however_its_accents_are_composed(tmp_path, listed, on_disk):
    root = tmp_path / unicodedata.normalize(listed, "Vidéos")
    (file := root / unicodedata.normalize(on_disk, "été/café.mp4")).parent.mkdir(parents=True)
    file.touch()
    assert file.samefile(find(f"{root}/{unicodedata.normalize(listed, 'été/café.mp4')}", resolve())[0])


def test_an_empty_config_file_draws_a_warning(tmp_path, caplog):
    (tmp_path / "empty.yaml").write_text("# nothing yet\n")
    resolve(tmp_path / "empty.yaml")
    assert "empty.yaml has no settings" in caplog.text


@pytest.mark.parametrize("setting", [{"fps": 5}, {"short_side": 64}, {"center_crop": True}, {"layout": "packed"}])
def test_copy_refuses_what_would_change_pixels(setting):
    with pytest.raises(UsageError, match=next(iter(setting))):
        resolve({"frame_format": "copy"}, setting)


def test_a_pipeline_of_ones_own_gets_warnings_and_follows_a_replaced_path(project, caplog):
    write_manifest(project.manifest, [{"video_path": "v0.mp4", "label": score} for score in ("3.72", "10.5", "2.1")])
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | ReadManifest(project.manifest, segment_seconds=1)
        moved = rows | beam.Map(lambda row: dataclasses.replace(row, video_path="v3.mp4"))
        clips, _ = moved | ExtractClips(project.folder / "work", project.settings)
        _ = clips | WriteShards(project.out / "mine", 1)
    assert "segment_seconds has no effect on ReadManifest" in caplog.text
    assert "number_columns" in caplog.text
    assert [frame_numbers(example)[0] for example in examples_in(project.out.iterdir())] == [300] * 3


def test_records_are_refused_where_clips_are_wanted(project):
    clips, _ = beam.Pipeline("FnApiRunner") | ReadManifest(project.manifest) | ExtractClips(project.folder / "work")
    with pytest.raises(UsageError, match="Leave BuildExamples out"):
        _ = clips | BuildExamples() | WriteShards(project.out / "mine", 1)


def test_a_build_stops_once_it_can_no_longer_publish(project):
    for number in range(60):
        (project.folder / f"bad{number}.mp4").write_text("no video")
    rows = project.rows(2) + [{"id": f"b{n}", "video_path": f"bad{n}.mp4", "label": "a"} for n in range(60)]
    with pytest.raises(BuildError, match=r"max_failure_rate is 0\.1, so the build stopped after"):
        project.build(rows, max_failure_rate=0.1)
    assert len(failures(project.out)) == 7
    assert project.build(project.rows(2))["last_run"]["decoded"] == 0


def test_a_superseded_job_stops_at_its_next_look(project, monkeypatch):
    settings = resolve(
        None, {"csv_path": write_manifest(project.manifest, project.rows(1)), "output_path": project.out}
    )
    checked = check_job(settings, "earlier")
    monkeypatch.setattr(jobs, "_CLAIM_SECONDS", -1)
    with claimed(checked.job, checked.listing):
        checked.job.check_running()
        write_claim(checked.job.paths, Claim("later", {}, is_trial=False))
        with pytest.raises(BuildError, match="Another build"):
            checked.job.check_running()


def test_an_estimate_sizes_a_rebuild_by_what_is_left(project, command):
    size = sum(shard["size"] for shard in project.build(project.rows(8))["shards"])
    shutil.copy(project.folder / "v11.mp4", project.folder / "v0.mp4")
    write_manifest(project.manifest, project.rows(9))
    said = command(*project.flags("--estimate"))[1]
    assert "from 2 of 9 rows (2 clips decoded)" in said
    assert "records   about 9," in said
    assert float(said.split("size      about ")[1].split(" kB")[0]) == pytest.approx(size * 9 / 8 / 1000, rel=0.05)


def test_a_data_frame_builds_as_its_csv_does(project, monkeypatch):
    import pandas

    from clipshard.pipeline import build
    from support.datasets import shard_bytes

    project.build(project.rows(2), project.folder / "from_csv")
    monkeypatch.chdir(project.folder)
    build(pandas.DataFrame(project.rows(2)), project.out, project.settings)
    assert (shard_bytes(project.out), (project.out / "_work").exists()) == (shard_bytes("from_csv"), False)


@pytest.mark.parametrize(("column", "setting"), [("segment/label/index", "span_columns"), ("region/x", "box_columns")])
def test_a_column_named_like_an_annotations_key_is_refused_only_beside_such_annotations(column, setting):
    assert resolve({"context_columns": column}).context_columns == (column,)
    with pytest.raises(UsageError, match=column):
        resolve({"context_columns": column, setting: "listed"})
