"""A published record that can't be made again never goes unasked."""

import json
import os

import pytest

from clipshard import BuildError, storage
from clipshard.settings.config import resolve
from support.datasets import description, examples, frame_numbers, shard_bytes, shards
from support.mishaps import cut_short, replace_by_a_page
from support.videos import make_video


def rot(shard):
    """Change a byte of a shard's last record, as a disk does: the size and the time stay."""
    before, data = shard.stat(), bytearray(shard.read_bytes())
    data[-50] ^= 1
    shard.write_bytes(data)
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_videos_that_changed_into_something_that_fails_keep_all_their_segments(project, caplog):
    make_video(project.folder / "v0.mp4", seconds=4, gop=10, muxer={"movflags": "faststart"})
    project.build(project.rows(3), segment_seconds=1)
    before = shard_bytes(project.out)
    os.truncate(project.folder / "v0.mp4", (project.folder / "v0.mp4").stat().st_size * 2 // 3)
    replace_by_a_page(project.folder / "v1.mp4")
    found = project.build(segment_seconds=1)
    assert (shard_bytes(project.out), found["last_run"]["vanished"], found["num_failed"]) == (before, 6, 0)
    assert "6 records kept" in caplog.text


def inverse_length(item):
    return 1 / (len(item["frames"]) - 2)


def test_a_video_that_changed_into_one_on_which_a_feature_fails_keeps_its_record(project):
    project.settings |= {"features": [{"kind": "python", "function": inverse_length}]}
    project.build(project.rows(2))
    before = shard_bytes(project.out)
    make_video(project.folder / "v0.mp4", seconds=1)
    assert (project.build()["last_run"]["vanished"], shard_bytes(project.out)) == (1, before)


def test_a_row_that_turns_bad_does_not_take_an_irreplaceable_record_along(project):
    project.build(rows := project.rows(4))
    (project.folder / "v0.mp4").unlink()
    with pytest.raises(BuildError, match=r"would be lost.*'v0\.mp4'\. Put"):
        project.build([row | {"end": "soon"} for row in rows[:2]] + rows[2:])
    found = project.build([*rows, rows[0] | {"id": "again", "end": "soon"}])
    assert (found["num_examples"], found["failures"]) == (4, {"bad_row": 1})


def test_the_same_file_may_fail_under_new_settings(project):
    make_video(project.folder / "v1.mp4")
    project.build(project.rows(3))
    found = project.build(decode_audio=True, missing_audio="fail")
    assert (found["num_examples"], found["last_run"]["removed"]) == (2, 1)
    assert found["last_run"]["changed_settings"] == ["decode_audio"]


def test_a_list_that_arrives_cut_short_is_stopped_by_max_removed_rate(project, command):
    project.build(project.rows(4))
    with pytest.raises(BuildError, match="would remove 3 of the 4 published records"):
        project.build(project.rows(1), max_removed_rate=0.5)
    assert description(project.out)["num_examples"] == 4
    status, said = command(*project.flags("--max_removed_rate=0.75"))
    assert (status, "removed   3 records" in said, description(project.out)["last_run"]["removed"]) == (0, True, 3)


def test_a_rotten_record_costs_that_record_alone(project, command):
    project.build(project.rows(3), num_shards=1)
    before = shard_bytes(project.out)
    (project.folder / "v0.mp4").unlink()
    rot(shards(project.out)[0])
    assert "--recheck" in command("verify", project.out)[1]
    assert (project.build(recheck=True)["last_run"]["decoded"], shard_bytes(project.out)) == (1, before)
    rot(shards(project.out)[0])
    found = project.build([row | {"caption": "new"} for row in project.rows(3)])
    assert (found["num_examples"], found["last_run"]["decoded"], command("verify", project.out)[0]) == (3, 1, 0)


def test_an_upgrade_keeps_records_of_gone_videos_and_removes_those_of_damaged_ones(project):
    import pyarrow.parquet as pq

    project.build(project.rows(4), num_shards=1)
    # The release before wrote this split, and took v1.mp4, as it is now, for whole.
    cut_short(project.folder / "v1.mp4")
    index, described = project.out / "_meta/train.index.parquet", project.out / "_meta/train.json"
    table = pq.read_table(index).drop_columns(["revision", "stamp"])
    versions = [[storage.stat(str(project.folder / f"v{n}.mp4")).version for n in range(4)]]
    pq.write_table(table.drop_columns("source_version").append_column("source_version", versions), index)
    fingerprint = resolve(project.settings).media_fingerprint(revision=1)
    described.write_text(json.dumps(description(project.out) | {"media_fingerprint": fingerprint}))
    (project.folder / "v0.mp4").rename(project.folder / "away")
    run = project.build()["last_run"]
    assert (run["vanished"], run["removed"], run["decoded"]) == (1, 1, 2)
    (project.folder / "away").rename(project.folder / "v0.mp4")
    assert project.build()["last_run"]["decoded"] == 1


def test_damaged_staged_clips_are_decoded_again_by_one_run(project):
    rows = [*project.rows(3), {"id": "gone", "video_path": "gone.mp4", "label": "a"}]
    with pytest.raises(BuildError):
        project.build(rows, max_failure_rate=0)
    first, second, _ = project.out.glob("_work/train/media/*/*")
    first.write_bytes(first.read_bytes().replace(b'"frames": 4', b'"frames": 5'))
    second.write_bytes(second.read_bytes()[:-9] + bytes(9))
    assert project.build()["last_run"]["decoded"] == 2
    assert [frame_numbers(examples(project.out)[f"r{n}"])[0] for n in range(3)] == [0, 100, 200]
