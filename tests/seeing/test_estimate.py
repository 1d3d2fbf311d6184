import re
import tempfile

import pytest

from clipshard.pipeline import build
from clipshard.settings.config import resolve
from clipshard.steps.estimate import estimate
from clipshard.steps.plan.checking import check_job
from support.datasets import shards, write_manifest
from support.videos import make_video


@pytest.fixture
def flags(videos, tmp_path):
    def make(rows):
        manifest = write_manifest(tmp_path / "train.csv", rows)
        return "--csv_path", manifest, "--output_path", tmp_path / "out", "--video_root_path", videos, "--workers", 1

    return make


def compare(tmp_path, rows, **settings):
    """Return an estimate, and the records and bytes of the real build."""
    manifest, out = write_manifest(tmp_path / "train.csv", rows), tmp_path / "out"
    found = estimate(check_job(resolve(None, settings | {"csv_path": manifest, "output_path": out}), "run"))
    records = build(manifest, out, **settings)["num_examples"]
    return found, records, sum(shard.stat().st_size for shard in shards(out))


def test_a_few_rows_foretell_a_manifest_whose_second_half_differs(videos, tmp_path):
    rows = [{"video_path": videos / "moving.mp4", "start": k / 100, "end": k / 100 + 0.1} for k in range(120)]
    rows += [{"video_path": videos / "other.mp4", "start": k / 100, "end": k / 100 + 0.5} for k in range(120)]
    found, records, size = compare(tmp_path, rows, short_side=48, workers=1)
    assert found.tried_rows < 100
    assert (found.records, found.size) == (pytest.approx(records), pytest.approx(size, rel=0.1))


def test_segments_are_counted_without_decoding_them_all(tmp_path):
    video = make_video(tmp_path / "long.mp4", seconds=10.2, fps=10)
    found, records, size = compare(tmp_path, [{"video_path": video}], segment_seconds=0.5, short_side=48, workers=1)
    assert found.decoded_clips < 10
    assert (found.records, records, found.size) == (pytest.approx(21), 21, pytest.approx(size, rel=0.1))


def test_failures_are_foretold_and_nothing_is_left_behind(command, flags, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    rows = [{"video_path": "mute.mp4"}] * 3 + [{"video_path": "gone\x1b.mp4"}, {"video_path": "mute.mp4", "end": "x"}]
    result = command("build", *flags(rows), "--estimate")
    assert result.status == 0
    for part in ("records +about 3,", "about 1 row as missing", "about 1 row as bad_row", r"such as gone\\x1b.mp4"):
        assert re.search(part, result.out), part
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["scratch", "train.csv"]


def test_a_build_that_would_not_publish_is_foretold_by_the_exit_status(command, flags):
    rows = [{"video_path": name} for name in ("mute.mp4", "gone.mp4", "lost.mp4")]
    result = command("build", *flags(rows), "--estimate")
    assert (
        result.status,
        "would publish nothing. 67% of the rows failed, and max_failure_rate is 0.5" in result.out,
    ) == (1, True)


@pytest.mark.parametrize(
    ("column", "more", "message"), [("thing", [], "video_path"), ("video_path", ["--fsp=3"], "fps")]
)
def test_a_wrong_manifest_or_flag_is_refused_as_in_a_build(command, flags, column, more, message):
    result = command("build", *flags([{"notes": "x", column: "mute.mp4"}]), "--estimate", *more)
    assert (result.status, message in result.err) == (2, True)
