"""Lists whose times refer to the uploads that their files were cut from."""

import apache_beam as beam
import pytest

from clipshard import Dataset
from clipshard.pipeline import build
from clipshard.transforms import ReadDataset
from support.datasets import context, examples_in, failures, shards
from support.sounds import make_sound
from support.videos import make_video

SMALL = {"short_side": 32, "fps": 1, "sample_rate": 8000, "workers": 1}
AUDIOSET = (
    '# YTID, start_seconds, end_seconds, positive_labels\ncut, 3.000, 5.000, "/m/1"\nwhole, 3.000, 5.000, "/m/2"\n'
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """For a row of 2 s: a file that is a little longer, and a whole upload."""
    folder = tmp_path_factory.mktemp("uploads")
    for name, seconds in (("cut", 2.6), ("whole", 8)):
        make_video(folder / f"{name}.mp4", seconds, fps=5, size=(64, 48), audio="aac")
        make_sound(folder / f"{name}.wav", round(seconds * 8000), 8000)
    return folder


@pytest.fixture
def built(files, tmp_path):
    def run(content, config, **settings):
        (tmp_path / "train.csv").write_text(content)
        return build(tmp_path / "train.csv", tmp_path / "out", [config, SMALL], video_root_path=files, **settings)

    return run


def sources(output):
    return {item["video_path"].partition(".")[0] for item in Dataset(output, "train", keys=["video_path"])}


@pytest.mark.parametrize(
    ("content", "config", "settings"),
    [
        (AUDIOSET, "audioset", {}),
        (AUDIOSET, "audioset", {"segment_seconds": 1}),
        (AUDIOSET, "audioset", {"path_template": "{YTID}.wav", "frame_format": "none"}),
        ("youtube_id,time_start,time_end\ncut,3,5\nwhole,3,5\n", "kinetics", {"path_template": "{youtube_id}"}),
        ("cut,3,a,train\nwhole,3,b,train\n", "vggsound_full", {"path_template": "{youtube_id}", "row_seconds": 2}),
        ("video_path,start\ncut.mp4,3\nwhole.mp4,3\n", "dmvr", {"trimmed": True, "clip_seconds": 2}),
    ],
    ids=["video", "segments", "sound", "kinetics", "vggsound", "clip_seconds"],
)
def test_a_whole_upload_fails_and_a_file_with_a_margin_builds(built, tmp_path, content, config, settings):
    built(content, config, **settings)
    (failure,) = failures(tmp_path / "out")
    assert (failure["reason"], failure["video_path"][:5]) == ("not_trimmed", "whole")
    assert "its row 2 s" in failure["detail"]
    assert sources(tmp_path / "out") == {"cut"}


def test_a_rebuild_does_not_reuse_a_whole_upload_once_its_row_has_times(built, tmp_path):
    built("video_path\ncut.mp4\nwhole.mp4\n", "dmvr", trimmed=True)
    last = built("video_path,start,end\ncut.mp4,3,5\nwhole.mp4,3,5\n", "dmvr", trimmed=True)["last_run"]
    assert (sources(tmp_path / "out"), last["reused"]) == ({"cut"}, 1)


def a_vector_a_second(item):
    return [[0.0]] * (len(item["audio"]) // 8000)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [("cut", 3, 5)]),
        ({"segment_seconds": 1.5}, [("cut", 3, 4.5), ("cut", 4.5, 5.6)]),
        ({"trimmed": False}, [("whole", 3, 5)]),
    ],
)
def test_audiosets_layout_has_the_uploads_id_and_times(built, tmp_path, settings, expected):
    feature = {"kind": "python", "function": f"{__name__}:a_vector_a_second", "needs": "sound", "runs_by": "second"}
    built(AUDIOSET, "audioset", layout="audioset", features=[feature], path_template="{YTID}.wav", **settings)
    records = examples_in(shards(tmp_path / "out"))
    keys = ("video_id", "start_time_seconds", "end_time_seconds")
    assert [tuple(context(each, key)[0] for key in keys) for each in records] == list(map(pytest.approx, expected))

    with beam.Pipeline("FnApiRunner") as pipeline:
        clips = pipeline | ReadDataset(tmp_path / "out", "train")
        _ = clips | beam.Map(lambda clip: (tmp_path / f"again{clip.segment}").write_bytes(clip.record()))
    assert [type(records[0]).FromString(path.read_bytes()) for path in sorted(tmp_path.glob("again*"))] == records
