"""`--estimate`, `inspect`, `report` and `from_list` on gs:// and s3://."""

import json
import subprocess
import sys

from cluster.rig import CLIPS

from support.datasets import run


def test_a_bucket_is_estimated_inspected_and_reported(bucket):
    def said(*words):
        return run(*words, env=bucket.reader_environment, check=True).stdout

    assert f"records   about {CLIPS}," in bucket.build("--estimate").stdout
    assert bucket.names() == []
    bucket.build()
    train = json.loads(said("inspect", bucket.output, "--json"))["splits"]["train"]
    assert (train["num_examples"], len(train["failures"])) == (CLIPS, 2)
    assert json.loads(said("inspect", f"{bucket.output}/train-00000-of-00003", "--json"))["complete"]
    said("inspect", bucket.output, "--id", train["sampled_ids"][0], "--export", f"{bucket.root}/clip.mp4")
    assert bucket.read(f"{bucket.root}/clip.mp4")[4:8] == b"ftyp"
    for _ in range(2):
        said("report", bucket.output)
    assert bucket.read(f"{bucket.output}/_meta/report.html").count(b"<article") == 8


def test_a_list_on_a_bucket_is_read_with_no_build(bucket):
    script = (
        "from clipshard.readers.pytorch import ClipDataset, loader\n"
        f"clips = ClipDataset.from_list({bucket.csv_path!r}, None, 'replace', num_frames=2, crop=32)\n"
        "print(len({each for batch in loader(clips, 4, num_workers=1) for each in batch['id']}), len(clips.failures))"
    )
    said = subprocess.check_output([sys.executable, "-c", script], env=bucket.reader_environment, text=True)
    assert (said, bucket.names()) == (f"{CLIPS} 2\n", [])
