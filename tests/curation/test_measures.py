"""The quality scores, against pictures and sound whose truth is known because the tests make them."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import pytest
import simplejpeg

from clipshard.curation.measures import picture_scores, sound_scores, steps_to_measure
from clipshard.features.base import ClipView
from clipshard.features.quality import Quality
from clipshard.records.facts import ClipFacts
from support.scenery import scenery


@cache
def wall(side):
    return scenery(1, side, side * 4)


def pan(speed, seconds=2, fps=10, side=128):
    """Return frames that move left by `speed` short sides a second."""
    shifts = (np.float32([[1, 0, -speed * side * number / fps], [0, 1, 0]]) for number in range(round(seconds * fps)))
    return [cv2.warpAffine(wall(side), shift, (side * 16 // 9, side)) for shift in shifts]


def scores(frames, fps=10):
    times = [round(number * 1e6 / fps) for number in range(len(frames))]
    steps = steps_to_measure(times)
    stored = (simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(frames[step], 90)) for step in steps)
    return picture_scores(stored, [times[step] for step in steps], round(len(frames) * 1e6 / fps))


@pytest.mark.parametrize(
    ("speed", "fps", "side"),
    [(0.03, 10, 128), (0.2, 1, 128), (0.2, 10, 64), (0.2, 60, 128), (0.2, 5, 360), (1, 10, 224)],
)
def test_motion_is_a_pans_speed_at_any_rate_and_size(speed, fps, side):
    assert scores(pan(speed, 2, fps, side), fps)["motion"] == pytest.approx(speed, rel=0.1)


def test_a_long_clip_has_the_mean_of_its_speeds():
    moving = pan(0.3, 4)
    found = scores([moving[0]] * 30 + moving + [moving[-1]] * 10)
    assert found["motion"] == pytest.approx(0.15, rel=0.1)
    assert found["frozen"] == pytest.approx(0.5, abs=0.05)


def test_a_cut_is_not_motion():
    frames = pan(0.1) + [np.ascontiguousarray(frame[::-1, ::-1]) for frame in pan(0.1)]
    assert scores(frames)["motion"] == pytest.approx(0.1, rel=0.15)


def test_a_grainy_still_is_frozen_and_has_no_motion():
    grain = np.random.default_rng(0).integers(0, 6, (20, 128, 227, 3), np.uint8)
    found = scores([cv2.add(frame, noise) for frame, noise in zip(pan(0), grain, strict=True)])
    assert (found["frozen"], found["motion"], found["black"], found["bars"]) == (1, 0, 0, 0)


@pytest.mark.parametrize("fps", [5, 30])
def test_black_and_frozen_are_shares_of_the_time(fps):
    moving = pan(0.3, 2, fps)
    found = scores(moving + [moving[0]] * fps + [np.full_like(moving[0], 4)] * 2 * fps, fps)
    assert found["black"] == pytest.approx(0.4, abs=0.03)
    assert found["frozen"] == pytest.approx(0.6, abs=0.03)


def test_the_repeated_frames_of_a_slow_source_are_not_frozen():
    found = scores([frame for frame in pan(0.2, 2, 5) for _ in range(6)], 30)
    assert found["frozen"] == 0
    assert found["motion"] == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("bars", [(20, 20, 0, 0), (0, 0, 200, 200), (16, 16, 30, 30), (0, 40, 0, 0)])
def test_bars_are_their_share_of_the_picture_even_with_a_logo_in_them(bars):
    frames = [cv2.copyMakeBorder(frame, *bars, cv2.BORDER_CONSTANT) for frame in pan(0.2, 1)]
    for frame in frames:
        frame[-12:-6, -25:-5] = 255
    assert scores(frames)["bars"] == pytest.approx(1 - 128 * 227 * 3 / frames[0].size, abs=0.03)


def test_a_dark_background_is_no_bars():
    frames = [cv2.circle(np.zeros((128, 227, 3), np.uint8), (110, 64), 30 + n, (200, 150, 90), -1) for n in range(10)]
    assert scores(frames)["bars"] == 0


def test_sharpness_falls_with_each_step_of_blur():
    (sharp,) = pan(0, 0.1, side=360)
    found = [scores([cv2.GaussianBlur(sharp, (0, 0), blur)])["sharpness"] for blur in (0.1, 0.7, 1.5, 3, 6, 12)]
    assert all(one > other for one, other in pairwise(found))


def test_sharpness_has_one_scale_for_all_sizes():
    (large,) = pan(0, 0.1, side=720)
    sizes = [cv2.resize(large, (side * 16 // 9, side), interpolation=cv2.INTER_AREA) for side in (144, 224, 256, 480)]
    assert [scores([each])["sharpness"] for each in sizes] == pytest.approx(
        [scores([large])["sharpness"]] * 4, rel=0.15
    )


@pytest.mark.parametrize("shape", [(2, 2), (2, 900), (900, 3), (301, 17)])
def test_frames_of_any_shape_get_finite_scores(shape):
    frames = np.random.default_rng(0).integers(0, 256, (4, *shape, 3), np.uint8)
    assert np.isfinite(list(scores(frames, 2).values())).all()


@pytest.mark.parametrize("rate", [8000, 48000])
def test_silence_is_a_share_and_loudness_is_in_decibels(rate):
    sound = (0.1 * np.sin(np.arange(4 * rate) * 2 * np.pi * 440 / rate)).astype(np.float32)
    sound[rate : 2 * rate] *= 1e-3
    # A sine is 3.01 dB under its peak, and three quarters of the time are 1.25 dB under the whole.
    assert sound_scores(sound, rate) == pytest.approx({"silent": 0.25, "loudness": -20 - 3.01 - 1.25}, abs=0.02)


@pytest.mark.parametrize(("has_frames", "has_sound"), [(True, True), (True, False), (False, True)])
def test_the_feature_gives_the_scores_that_it_declares(has_frames, has_sound):
    frames, sound = pan(0.2, 1, 30) if has_frames else [], np.zeros(8000, np.float32) if has_sound else None
    clip = ClipView(
        id="a",
        row=None,
        facts=ClipFacts(0, 1_000_000, frames=len(frames), sample_rate=8000 * has_sound),
        times_us=[number * 33_333 for number in range(len(frames))],
        frames=lambda steps=None: iter(frames if steps is None else [frames[step] for step in steps]),
        sound=lambda: sound,
        run=None,
    )
    feature = Quality(name="quality")
    assert tuple(value.name for value in feature.compute(clip)) == feature.field_names(has_frames, has_sound)
