"""Whole builds from and to the two emulators."""

import csv
import subprocess
import sys
from urllib.parse import unquote

import boto3
import numpy as np
from cluster.rig import CLIPS, nth_request, running, wait_for

from support.archives import pack
from support.datasets import COMMAND, run
from support.videos import make_video

WRITES = ("PUT", "POST")


def stagings(bucket, number):
    """Pick the request that stages that clip. Google's client sends the name in the body, after the claim's."""
    if bucket.service.kind == "gs":
        return nth_request(number + 1, WRITES, "uploadType=multipart")
    return nth_request(number, WRITES, "/media/")


def counts(bucket):
    last_run = bucket.description()["last_run"]
    return last_run["decoded"], last_run["reused"]


def test_a_bucket_build_equals_a_local_one_and_then_grows_by_what_is_new(bucket, corpus, local_shards, tmp_path):
    bucket.build()
    assert bucket.shard_bytes() == local_shards()
    assert bucket.names() == ["_meta/", *local_shards()]
    assert bucket.description()["labels"] == {"up": 0, "sideways": 1, "down": 2}
    assert bucket.description()["num_failed"] == 2

    bucket.put("in/new.mp4", make_video(tmp_path / "new.mp4", audio="aac").read_bytes())
    bucket.put("in/0.mp4", (corpus / "1.mp4").read_bytes())
    bucket.put("in/train.csv", (corpus / "train.csv").read_bytes() + b"new.mp4,up,,\r\n")
    bucket.build()
    assert counts(bucket) == (3, CLIPS - 2)

    assert run("verify", bucket.output, env=bucket.reader_environment).returncode == 0
    script = f"import clipshard; print(sum('frames' in clip for clip in clipshard.Dataset({bucket.output!r}, 'train')))"
    assert int(subprocess.check_output([sys.executable, "-c", script], env=bucket.reader_environment)) == CLIPS + 1
    name, shard = next(iter(bucket.shard_bytes().items()))
    bucket.put(f"out/{name}", shard[:5000] + bytes([shard[5000] ^ 1]) + shard[5001:])
    damaged = run("verify", bucket.output, env=bucket.reader_environment)
    assert (damaged.returncode, name in damaged.stdout) == (1, True)


def test_a_killed_build_resumes_to_the_same_bytes(bucket, local_shards):
    bucket.service.fail("stall", when=stagings(bucket, 9))
    with running([*COMMAND, *bucket.words("--workers=1")], env=bucket.environment) as build:
        wait_for(lambda: not bucket.service.faults_left, build)
    assert bucket.names() == ["_work/"]
    bucket.build()
    assert counts(bucket) == (CLIPS - 8, 8)
    assert bucket.shard_bytes() == local_shards()
    assert "_work/" not in bucket.names()


def test_passing_storage_errors_fail_no_video(bucket, local_shards):
    service = bucket.service
    reads_video = "alt=media" if service.kind == "gs" else ".mp4"
    writes_shard = "upload_id=" if service.kind == "gs" else "partNumber="
    service.fail(503, "reset", "cut", when=lambda m, target: m == "GET" and ".mp4" in target and reads_video in target)
    service.fail(500, "lost", when=stagings(bucket, 1))
    service.fail(503, when=nth_request(1, WRITES, writes_shard))
    service.fail(429, when=nth_request(1, ("DELETE",), "/media/"))
    bucket.build()
    assert service.faults_left == 0
    assert bucket.shard_bytes() == local_shards()


def test_a_video_that_the_storage_refuses_stops_the_build_and_is_not_blamed(s3):
    s3.service.fail(403, when=nth_request(1, ("GET",), "/7.mp4"))
    assert "access is denied" in s3.build(status=1).stderr
    assert "_meta/" not in s3.names()


def test_an_archived_video_and_a_refused_name_cost_only_their_own_rows(s3, corpus):
    cold = {"Bucket": s3.root[5:], "Key": "in/7.mp4", "Body": (corpus / "7.mp4").read_bytes()}
    boto3.client("s3", endpoint_url=s3.service.url).put_object(**cold, StorageClass="GLACIER")
    s3.put("in/part.tar", pack("tar", {"a.mp4": cold["Body"]}))
    s3.put("in/train.csv", b"video_path,label\n1.mp4,up\n7.mp4,up\nodd.mp4,up\npart.tar/a.mp4,up\n")
    s3.service.fail(*[400] * 99, when=lambda method, target: target.endswith("/odd.mp4"))
    s3.build("--max_failure_rate=1")
    listed = csv.DictReader(s3.read(f"{s3.output}/_meta/train.failures.csv").decode("utf-8-sig").splitlines())
    assert {row["video_path"]: row["reason"] for row in listed} == {"7.mp4": "unreadable", "odd.mp4": "unreadable"}
    assert s3.description()["num_examples"] == 2


def test_a_work_folder_that_can_not_be_cleared_fails_no_build(gs):
    gs.put("in/train.csv", b"video_path,label\n1.mp4,up\n2.mp4,down\n")
    gs.service.fail(*[403] * 999, when=nth_request(1, ("DELETE",), "/media/"))
    assert "The split is published, but" in gs.build().stderr
    assert gs.description()["num_examples"] == 2


def test_a_shard_that_the_storage_refuses_is_a_plain_error(s3):
    s3.service.fail(403, when=nth_request(1, WRITES, "?uploads"))
    said = s3.build(status=1).stderr
    assert f"clipshard: Could not write {s3.output}/" in said
    assert "Traceback" not in said


def test_shards_without_clips_are_written_too(s3, local_shards):
    s3.build("--num_shards=30")
    assert s3.shard_bytes() == local_shards("--num_shards=30")
    assert b"" in s3.shard_bytes().values()


def test_a_config_file_on_a_bucket_is_read_at_the_endpoint_that_is_given(s3):
    config = s3.put("settings.yaml", b"limit: 4\nfps: 2\n")
    arguments = (s3.csv_path, s3.output, config, s3.endpoint)
    script = f"from clipshard.pipeline import build; print(build(*{arguments!r})['settings']['fps'])"
    assert int(subprocess.check_output([sys.executable, "-c", script], env=s3.environment)) == 2


def test_a_short_clip_of_a_long_video_downloads_a_small_part_of_it(bucket, tmp_path):
    def noise(number, width, height):
        return np.random.default_rng(number).integers(0, 256, (height, width, 3), np.uint8)

    options = {"preset": "ultrafast", "qp": "12"}
    video = make_video(tmp_path / "long.mp4", 60, options=options, audio="aac", picture=noise).read_bytes()
    bucket.put("in/long.mp4", video)
    bucket.put("in/train.csv", b"video_path,start,end,label\nlong.mp4,40,43,up\n")
    bucket.service.reset()
    bucket.build()
    sent = sum(exchange.sent for exchange in bucket.service.seen if "/long.mp4" in unquote(exchange.target))
    heads = 40 * 2**17  # Each earlier keyframe is searched for a change of the set-up, in a request of this size.
    assert len(video) / 25 < sent < len(video) / 6 + heads


def test_a_reader_keeps_its_version_and_an_append_and_a_restore_move_few_bytes(bucket, corpus, local_shards):
    bucket.build()
    script = (
        f"import clipshard; items = clipshard.Dataset({bucket.output!r}, 'train'); print(flush=True); input(); "
        "print(len({item['id'] for item in items}))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([sys.executable, "-c", script], env=bucket.reader_environment, **pipes) as reader:
        reader.stdout.readline()
        header, rows = (corpus / "train.csv").read_bytes().split(b"\n", 1)
        bucket.put("in/train.csv", header + b"\n0.mp4,up,0,0.5\r\n" + rows)
        bucket.service.reset()
        bucket.build()
        sent = sum(int(each.headers.get("Content-Length", 0)) for each in bucket.service.seen)
        assert int(reader.communicate("\n", 120)[0]) == CLIPS
    after = bucket.shard_bytes()
    assert sum(after[name] != shard for name, shard in local_shards().items()) == 1
    assert sent < sum(map(len, after.values())) / 2
    assert run("restore", bucket.output, "--split=train", env=bucket.reader_environment).returncode == 0
    assert bucket.shard_bytes() == local_shards()
