"""Curating goes on past a damaged video, and copies none of its damaged packets."""

import av

import clipshard
from clipshard.pipeline import build
from support.datasets import failures, write_manifest
from support.videos import make_video


def test_damage_inside_a_packet_costs_only_the_clip_that_would_copy_it(tmp_path):
    data = make_video(tmp_path / "a.mp4", 3, 10, (96, 64), gop=10).read_bytes()
    with av.open(str(tmp_path / "a.mp4")) as container:
        packet = list(container.demux(video=0))[15]
    at, size = packet.pos + 5, packet.size - 5
    (tmp_path / "b.mp4").write_bytes(data[:at] + b"\xff" * size + data[at + size :])
    write_manifest(tmp_path / "train.csv", [{"id": name, "video_path": f"{name}.mp4"} for name in "ab"])
    rules = {"keep": "black < 0.9", "min_seconds": 0.5, "segment_seconds": 1, "split_shots": False}
    build(tmp_path / "train.csv", tmp_path / "out", "curate", workers=1, max_failure_rate=1, **rules)
    assert [(each["id"], each["reason"]) for each in failures(tmp_path / "out")] == [("b#1", "damaged")]
    assert sorted(clipshard.index(tmp_path / "out")["id"]) == ["a#0", "a#1", "a#2", "b#0", "b#2"]
