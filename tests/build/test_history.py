"""A rebuild gives what a fresh build gives, whatever came before, and loses no part of a record."""

import os
from pathlib import Path

import pytest

import clipshard
from clipshard import BuildError
from clipshard.steps.extract import deriving
from support.datasets import failures, shard_bytes
from support.subtitles import with_tracks
from support.videos import make_video

FIRST = {"kind": "python", "name": "first", "function": "support.user_functions:first_number", "needs": "frames"}


def published(out):
    return shard_bytes(out), [path.read_bytes() for path in Path(out).glob("_meta/train.dropped.csv")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"frame_format": "none", "features": ["log_mel", FIRST]}, {"frame_format": "none", "features": "log_mel"}),
        ({"features": "log_mel"}, {}),
        ({"segment_seconds": 1, "min_seconds": 0.6}, {"segment_seconds": 1, "min_seconds": 0.6, "features": "log_mel"}),
        ({"features": "quality"}, {"features": "quality", "min_seconds": 1.8}),
    ],
    ids=["frames go", "sound goes", "sound comes", "too short"],
)
def test_a_rebuild_equals_a_fresh_build(project, before, after):
    make_video(project.folder / "v0.mp4", seconds=1.5, audio="aac", audio_span=(0, 3))
    project.build(project.rows(2), **before)
    project.build(**after)
    project.build(out=project.folder / "fresh", **after)
    assert published(project.out) == published(project.folder / "fresh")


@pytest.mark.parametrize(
    ("before", "after", "part"),
    [
        ({"features": "log_mel"}, {"features": "quality"}, "log_mel"),
        ({"features": ["log_mel", "quality"]}, {"features": "quality"}, "log_mel', 'quality"),
        (
            {"frame_format": "none", "features": [FIRST], "keep": "black < 2"},
            {"frame_format": "none", "features": [FIRST]},
            "quality",
        ),
        ({"subtitles": "embedded", "missing_subtitles": "empty"}, {}, "subtitles"),
    ],
)
def test_the_only_copy_of_a_part_goes_only_with_overwrite(project, command, before, after, part):
    project.build(project.rows(2), **before)
    (project.folder / "v0.mp4").unlink()
    shards = shard_bytes(project.out)
    with pytest.raises(BuildError, match=rf"only copy of '{part}'.*'v0\.mp4'"):
        project.build(**after)
    assert (project.build(**before)["num_failed"], shard_bytes(project.out)) == (0, shards)
    assert project.build(overwrite=True, **after)["num_examples"] == 2


def test_a_gone_video_is_not_given_another_tracks_subtitles(project):
    (project.folder / "a.srt").write_text("1\n00:00:00,100 --> 00:00:00,200\nHello\n")
    tracks = dict.fromkeys(("eng", "ger"), project.folder / "a.srt")
    for name in "ab":
        with_tracks(project.folder / f"{name}.mkv", make_video(project.folder / "plain.mp4", 0.3), tracks.items())
    project.settings |= {"subtitles": "embedded", "features": "quality"}
    project.build([{"video_path": "a.mkv"}, {"video_path": "b.mkv"}], subtitle_track="en")
    (project.folder / "a.mkv").unlink()
    with pytest.raises(BuildError, match="would be lost"):
        project.build(subtitle_track="de")


@pytest.mark.parametrize(
    "cutter", [{"segment_seconds": 2}, {"split_shots": True}, {"segment_seconds": 1, "segment_hop": 3}]
)
def test_what_is_left_of_a_cut_video_fails_and_is_not_dropped_as_too_short(project, cutter):
    video = make_video(project.folder / "v0.mp4", seconds=8, fps=10, gop=5, muxer={"movflags": "faststart"})
    project.settings |= cutter | {"min_seconds": 1}
    project.build(project.rows(2))
    before = shard_bytes(project.out)
    os.truncate(video, video.stat().st_size // (4 if "segment_hop" in cutter else 6))
    assert (project.build()["last_run"]["removed"], shard_bytes(project.out)) == (0, before)
    with pytest.raises(BuildError, match="would be lost"):
        project.build(jpeg_quality=50, min_seconds=2)
    project.build(out=project.folder / "fresh", min_seconds=2 if "segment_hop" not in cutter else 1)
    assert [line["reason"] for line in failures(project.folder / "fresh")] == ["truncated"]


def test_a_changed_videos_uncompressed_frames_do_not_all_wait_on_the_disk(project, monkeypatch):
    stage, counts = deriving.stage, []

    def count_and_stage(*arguments):
        counts.append(len(list(project.out.rglob("*.rgb"))))
        return stage(*arguments)

    video = make_video(project.folder / "v0.mp4", seconds=240, fps=1, size=(48, 32))
    project.settings |= {"frame_format": "none", "features": "quality", "segment_seconds": 20}
    project.build(project.rows(1))
    os.utime(video, (0, 0))
    monkeypatch.setattr(deriving, "stage", count_and_stage)
    project.build()
    assert (len(clipshard.index(project.out)), len(counts), max(counts)) == (12, 12, 3)
