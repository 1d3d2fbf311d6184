"""`fps` gives one speed, whatever the stored rate."""

from fractions import Fraction

import numpy as np
import pytest

import clipshard
from clipshard.pipeline import build
from support.datasets import write_manifest
from support.decoding import lag_and_gain
from support.videos import make_video, number_of

RATES = {"slow": 10, "pal": 25, "ntsc": Fraction(30000, 1001), "uneven": 30}


def is_kept(name, number):
    return name != "uneven" or not 20 < number < 50


def on_screen(name, time):
    return max(n for n in range(200) if is_kept(name, n) and n / RATES[name] <= time + 0.001001 and n < 3 * RATES[name])


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rates")
    for name, rate in RATES.items():
        make_video(folder / f"{name}.mov", 3, rate, audio="pcm_s16le", keep=lambda n, name=name: is_kept(name, n))
    rows = [{"id": name, "video_path": f"{name}.mov", "end": 3, "box": "0 0 1 1", "at": 2.6} for name in RATES]
    settings = {"fps": "native", "short_side": 48, "decode_audio": True, "sample_rate": 8000, "features": "log_mel"}
    build(
        write_manifest(folder / "train.csv", rows), folder / "out", box_columns="box", box_time_column="at", **settings
    )
    return folder / "out"


@pytest.mark.parametrize("augment", [False, True])
def test_each_frame_is_the_one_on_screen_at_its_time(mixed, reader, augment):
    for name, item in reader(mixed, "train", num_frames=6, fps=4, augment=augment)().items():
        first = item["timestamps"][0] / 1e6
        assert list(map(number_of, item["frames"])) == [on_screen(name, first + step / 4) for step in range(6)]
        assert (first + 5 / 4 < 3, item["audio"].shape, item["log_mel"].shape) == (True, (12000,), (150, 64))
        assert lag_and_gain(item["audio"][:8000], first, 8000) == pytest.approx((0, 1), abs=0.05)


def test_without_num_frames_the_whole_clip_is_given_at_that_rate(mixed):
    for item in clipshard.Dataset(mixed, "train", fps=12.5):
        assert list(map(number_of, item["frames"])) == [on_screen(item["id"], step / 12.5) for step in range(38)]


def test_a_rate_that_is_a_stride_gives_that_strides_items(out):
    for arguments in ({"num_frames": 3}, {"num_frames": 9, "pad": "zeros"}, {"num_frames": 2, "views": (3, 1)}, {}):
        keys = ["frames", "timestamps", "audio", "length"]
        paced, strided = (
            clipshard.Dataset(out, "odd", keys=keys, **arguments | each) for each in ({"fps": 5}, {"stride": 2})
        )
        np.testing.assert_equal(list(paced), list(strided))


def test_a_window_takes_in_the_frame_that_has_boxes(mixed):
    dataset = clipshard.Dataset(mixed, "train", keys=["boxes", "timestamps"], num_frames=3, fps=3, augment=True)
    for epoch in range(5):
        dataset.set_epoch(epoch)
        for item in dataset:
            assert item["timestamps"][item["boxes"]["frame"]].tolist() == pytest.approx([2.6e6], abs=2e4)


@pytest.mark.parametrize("arguments", [{"stride": 2}, {"sampling": "segments", "num_frames": 4}, {"fps": 0}])
def test_what_contradicts_it_is_refused(mixed, arguments):
    with pytest.raises(clipshard.UsageError, match="fps"):
        clipshard.Dataset(mixed, "train", **{"fps": 4} | arguments)
