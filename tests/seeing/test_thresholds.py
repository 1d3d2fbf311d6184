"""What the report shows for choosing a threshold, and of buckets."""

import base64
import re

import numpy as np
import pytest
import simplejpeg

from clipshard.curation.condition import parse_condition
from clipshard.dataset.split import Split
from clipshard.pipeline import build
from clipshard.report import page
from clipshard.report.buckets import survey_buckets
from clipshard.report.histogram import Histogram
from clipshard.report.near_misses import near_misses
from support.datasets import write_manifest
from support.videos import make_video, number_of


def test_values_that_span_decades_get_a_log_scale_with_the_threshold_in_its_place():
    found = Histogram.of(np.array([0.012, 0.015, 0.02, 1]), np.array([0, 0.0001, 0.0012]), [0.01])
    (threshold,) = found.thresholds
    assert (found.axis.is_log, threshold.place, threshold.below, threshold.above) == (True, pytest.approx(16), 3, 4)
    counts = {at: column.count for at, column in enumerate(found.columns) if column.count}
    assert counts == {0: 2, 8: 1, 16: 1, 17: 1, 18: 1, 31: 1}


@pytest.mark.parametrize("values", [[1, 2, 3], [-60, -1, 0.001, 0.002, 9], [0, 0, 0, 1]], ids=str)
def test_other_values_get_a_plain_scale_that_reaches_the_threshold(values):
    found = Histogram.of(np.array(values, float), np.zeros(0), [4])
    assert (found.axis.is_log, found.axis.most, sum(each.count for each in found.columns)) == (
        False,
        max(4, *values),
        len(values),
    )


def test_a_clause_tells_its_thresholds():
    (clause,) = parse_condition("-1 / 4 < a <= 2 or a > b or not 3 * b > 1")
    assert (clause.thresholds("a"), clause.thresholds("b")) == ([-0.25, 2], [])


@pytest.fixture
def out(tmp_path):
    make_video(tmp_path / "a.mp4", 4)
    make_video(tmp_path / "tall.mp4", size=(24, 40))
    rows = [{"id": f"m{k}", "video_path": "a.mp4", "start": k / 4, "end": k / 4 + 0.5, "mos": k} for k in range(9)]
    rows += [{"id": f"s{k}", "video_path": "a.mp4", "end": k / 10, "mos": 9} for k in (1, 2, 3)]
    rows += [{"id": "tall", "video_path": "tall.mp4", "mos": 9}]
    settings = {"frame_counts": "3,5", "size_buckets": "32x48,40x40,48x32", "number_columns": "mos", "keep": "mos > 6"}
    build(write_manifest(tmp_path / "train.csv", rows), tmp_path / "out", **settings)
    return tmp_path / "out"


def test_each_rule_shows_the_clips_that_came_nearest_for_as_long_as_their_videos_are_the_same(out):
    def shown():
        return {each.rule: each.misses for each in near_misses(Split.open(out, "train"), 96)}

    found = shown()
    assert {rule: [(miss.entry.id, miss.values) for miss in misses] for rule, misses in found.items()} == {
        "mos > 6": [(f"m{k}", {"mos": k}) for k in (6, 5, 4, 3)],
        "frame_counts": [("s2", {"seconds": 0.2}), ("s1", {"seconds": 0.1})],
    }
    frames = [simplejpeg.decode_jpeg(base64.b64decode(frame.jpeg)) for frame in found["mos > 6"][0].frames]
    assert list(map(number_of, frames)) == [45, 52, 59]
    make_video(out.with_name("a.mp4"), 3)
    assert {(miss.frames, miss.why_unseen) for miss in shown()["frame_counts"]} == {((), "the video has changed")}
    out.with_name("a.mp4").unlink()
    assert page.write_report(str(out)).is_whole
    assert len(re.findall(r"No pictures: .*\(missing\)", (out / "_meta/report.html").read_text())) == 6


def test_buckets_count_their_clips_and_a_note_names_its_own(out):
    found = [
        (bucket.size, bucket.count, bucket.enlarged, [(bar.name, bar.count) for bar in bucket.frames])
        for bucket in survey_buckets(Split.open(out, "train")).shown
    ]
    assert found == [
        ((32, 48), 3, 0, [("5 frames", 2), ("3 frames", 1)]),
        ((48, 32), 1, 1, [("5 frames", 1)]),
        ((40, 40), 0, 0, []),
    ]
    (warning,) = (each for each in page.write_report(str(out)).warnings if "enlarged" in each.title)
    assert list(warning.examples) == ["tall.mp4 at 0.00 s"]
