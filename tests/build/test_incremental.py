"""The same command again does only the work that is new."""

import os
import shutil

import pytest

from clipshard import BuildError, UsageError
from support.datasets import context, description, examples, failures, frame_numbers, records, shard_bytes, shards
from support.videos import make_video


def decoded(found):
    return found["last_run"]["decoded"]


def identities(project):
    return [(shard.stat().st_ino, shard.stat().st_mtime_ns) for shard in shards(project.out)]


def assert_as_if_fresh(project, **settings):
    shutil.rmtree(project.folder / "fresh", ignore_errors=True)
    project.build(out=project.folder / "fresh", **{"num_shards": len(shards(project.out))} | settings)
    assert records(project.out) == records(project.folder / "fresh")
    assert decoded(project.build(reshard=True, **{"num_shards": len(shards(project.out))} | settings)) == 0
    assert shard_bytes(project.out) == shard_bytes(project.folder / "fresh")


def test_three_new_rows_and_one_changed_video_decode_four_clips(project):
    for number in range(12, 63):
        shutil.copy(project.folder / f"v{number % 12}.mp4", project.folder / f"v{number}.mp4")
    project.build(project.rows(60), decode_audio=True)
    make_video(project.folder / "v7.mp4", first=3000)
    found = project.build(project.rows(63), decode_audio=True)
    assert (decoded(found), found["last_run"]["reused"]) == (4, 59)
    assert frame_numbers(examples(project.out)["r7"])[0] == 3000
    assert_as_if_fresh(project, decode_audio=True)


@pytest.mark.usefixtures("either_flow")
def test_a_rerun_decodes_nothing_rewrites_nothing_and_retries_what_failed(project):
    (project.folder / "v4.mp4").rename(project.folder / "late")
    project.build(project.rows(9))
    before = identities(project)
    assert (decoded(project.build()), identities(project), len(failures(project.out))) == (0, before, 1)
    (project.folder / "late").rename(project.folder / "v4.mp4")
    assert (decoded(project.build()), failures(project.out)) == (1, [])
    assert [old == new for old, new in zip(before, identities(project), strict=True)] == [True, False, True]


def test_a_touched_video_is_decoded_again_and_its_equal_shard_stays(project):
    project.build(project.rows(4))
    before = identities(project)
    os.utime(project.folder / "v1.mp4", (1, 1))
    assert (decoded(project.build()), identities(project)) == (1, before)


@pytest.mark.parametrize("layout", ["sequence", "packed"])
@pytest.mark.usefixtures("either_flow")
def test_new_labels_captions_order_and_shard_count_decode_nothing(project, layout):
    project.build(project.rows(9), layout=layout)
    rows = [
        row | {"id": row["id"] * 2, "label": "cab"[n % 3], "caption": "new"} for n, row in enumerate(project.rows(9))
    ]
    assert decoded(project.build(rows[::-1], num_shards=2, layout=layout)) == 0
    assert [shard.name for shard in shards(project.out)] == ["train-00000-of-00002", "train-00001-of-00002"]
    assert_as_if_fresh(project, layout=layout)


@pytest.mark.usefixtures("either_flow")
def test_scattered_rows_each_find_their_own_record(project):
    rows = [{"id": f"r{n}", "video_path": f"v{n * 5 % 4}.mp4", "start": n / 10} for n in range(14)]
    project.build([row for row in rows if row["video_path"] != "v1.mp4"], num_shards=12)  # Two shards are empty.
    found = project.build([row for row in rows if row["video_path"] != "v2.mp4"])
    assert (decoded(found), found["last_run"]["reused"]) == (4, 7)
    assert_as_if_fresh(project)


@pytest.mark.usefixtures("either_flow")
def test_segments_are_reused_too(project):
    project.build(project.rows(2), segment_seconds=0.5)
    assert decoded(project.build(project.rows(3), segment_seconds=0.5)) == 4
    assert_as_if_fresh(project, segment_seconds=0.5)


def test_a_setting_that_affects_pixels_or_sound_never_reuses_media(project):
    project.build(project.rows(2))
    for settings in ({"jpeg_quality": 50}, {"decode_audio": True}, {"decode_audio": True, "sample_rate": 8000}):
        assert decoded(project.build(**settings)) == 2
    assert context(examples(project.out)["r0"], "WAVEFORM/feature/num_samples") == [16000]


@pytest.mark.usefixtures("either_flow")
def test_vanished_videos_keep_their_records_until_their_rows_go(project, caplog):
    project.build(project.rows(3), segment_seconds=1)
    before = shard_bytes(project.out)
    for video in project.folder.glob("*.mp4"):
        video.unlink()
    project.build(segment_seconds=1)
    assert (shard_bytes(project.out), "6 records kept from videos that are gone" in caplog.text) == (before, True)
    project.build(project.rows(2), segment_seconds=1)
    assert sorted(examples(project.out)) == ["r0#0", "r0#1", "r1#0", "r1#1"]


@pytest.mark.usefixtures("either_flow")
def test_new_settings_do_not_drop_a_vanished_videos_record_unasked(project):
    project.build(project.rows(3))
    before = shard_bytes(project.out)
    (project.folder / "v1.mp4").unlink()
    with pytest.raises(BuildError, match=r"videos that are gone: 'v1\.mp4'"):
        project.build(fps=1)
    assert (shard_bytes(project.out), failures(project.out)) == (before, [])
    assert project.build(fps=1, overwrite=True)["num_examples"] == 2


@pytest.mark.usefixtures("either_flow")
def test_a_rerun_mends_damaged_and_missing_files(project):
    project.build(project.rows(9))
    before = shard_bytes(project.out)
    first, second, third = shards(project.out)
    first.write_bytes(before[first.name][:-50] + bytes(50))
    second.unlink()
    third.write_bytes(before[third.name] + b"more")
    assert (decoded(project.build()), shard_bytes(project.out)) == (4, before)
    (project.out / "_meta/train.index.parquet/00001.parquet").write_bytes(b"")
    assert (decoded(project.build()), shard_bytes(project.out)) == (3, before)
    shutil.rmtree(project.out / "_meta/train.index.parquet")
    assert (decoded(project.build()), shard_bytes(project.out)) == (9, before)


@pytest.mark.usefixtures("either_flow")
def test_a_copied_dataset_is_still_reused(project):
    project.build(project.rows(4))
    copy = shutil.copytree(project.out, project.folder / "copy", copy_function=shutil.copy)
    assert decoded(project.build(out=copy)) == 0


@pytest.mark.parametrize(
    "name",
    [
        "train-00000-of-00001",
        "train-00003-of-00009",
        "_meta/train.json",
        "_meta/train.index.parquet",
        "_meta/train.failures.csv",
    ],
)
def test_somebody_elses_file_is_replaced_only_with_overwrite(project, name):
    (project.out / "_meta").mkdir(parents=True)
    for kept in (name, "notes.txt", "val-00000-of-00001", "_meta/notes.json"):
        (project.out / kept).write_text("theirs")
    with pytest.raises(UsageError, match=f"did not write.*{name}.*--overwrite"):
        project.build(project.rows(1))
    assert (project.out / name).read_text() == "theirs"
    project.build(overwrite=True)
    assert (list(examples(project.out)), description(project.out)["num_examples"]) == (["r0"], 1)
    assert {(project.out / kept).read_text() for kept in ("notes.txt", "val-00000-of-00001", "_meta/notes.json")} == {
        "theirs"
    }


def test_a_lost_index_does_not_cost_a_vanished_videos_record_unasked(project):
    project.build(project.rows(3))
    before = shard_bytes(project.out)
    (project.folder / "v1.mp4").unlink()
    (project.out / "_meta/train.index.parquet").unlink()
    with pytest.raises(BuildError, match="index can't be read"):
        project.build()
    assert shard_bytes(project.out) == before


def test_a_file_of_the_users_in_the_work_folder_stays(project):
    (project.out / "_work/train").mkdir(parents=True)
    (project.out / "_work/train/notes.txt").touch()
    project.build(project.rows(1))
    assert os.listdir(project.out / "_work/train") == ["notes.txt"]


@pytest.mark.parametrize("name", ["train-00000-of-00001", "_meta/train.json"])
def test_a_folder_in_the_way_is_refused_beforehand(project, name):
    (project.out / name).mkdir(parents=True)
    with pytest.raises(UsageError, match="is a folder"):
        project.build(project.rows(1), overwrite=True)
