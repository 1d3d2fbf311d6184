"""The rule that `curate`, `wan` and `ltx` share."""

import cv2
import numpy as np
import pytest

from clipshard.pipeline import build
from clipshard.settings.config import resolve
from support.datasets import records, write_manifest
from support.scenery import scenery
from support.videos import make_video

BARS = np.array([(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)], np.uint8) * 191


def room(number=0):
    return scenery(5, 144, 512)[:, 2 * number :][:, :256].copy()


def waving(image, number):
    """A figure of a third of the picture's height stands still, and moves one arm."""
    cv2.rectangle(image, (120, 70), (132, 118), (30, 30, 60), -1)
    hand = round(132 + 20 * np.cos(number / 3)), round(76 - 20 * abs(np.sin(number / 3)))
    return cv2.line(image, (132, 76), hand, (250, 220, 190), 4)


def cartoon(number):
    """The camera pans over patches in the very colours of the bars."""
    patches = BARS[np.random.default_rng(0).integers(0, 7, (6, 16))]
    return patches.repeat(24, 0).repeat(24, 1)[:, 2 * number :][:, :256].copy()


PICTURES = {
    "cartoon": cartoon,
    "pan": room,
    "actor": lambda number: waving(room(), number),
    "still": lambda number: room(),
    "flicker": lambda number: cv2.add(room() // 2, np.full(3, 40 + 30 * np.sin(number / 2))),
    "grain": lambda number: cv2.add(room(), np.random.default_rng(number).integers(0, 50, (144, 256, 3), np.uint8)),
    "colour_bars": lambda number: waving(np.tile(BARS[np.arange(256) * 7 // 256], (144, 1, 1)), number),
}


@pytest.mark.parametrize("preset", ["curate", "wan"])
def test_an_actor_before_a_fixed_camera_and_a_cartoon_are_kept_and_colour_bars_are_not(tmp_path, preset):
    for name, picture in PICTURES.items():
        make_video(tmp_path / f"{name}.mp4", 2.2, 20, (256, 144), picture=lambda number, *_, own=picture: own(number))
    manifest = write_manifest(tmp_path / "train.csv", [{"id": name, "video_path": f"{name}.mp4"} for name in PICTURES])
    found = build(manifest, tmp_path / "out", preset, features=["quality"])
    assert sorted(records(tmp_path / "out")) == ["actor#0", "cartoon#0", "pan#0"]
    assert found["dropped"]["colour_bars < 0.2 or motion > 0.05"] == 1


@pytest.mark.parametrize(("preset", "fps", "counts", "multiple"), [("wan", 16, "4n+1", 16), ("ltx", 24, "8n+1", 32)])
def test_a_preset_has_its_models_numbers_and_the_rule_of_curate(preset, fps, counts, multiple):
    settings = resolve(preset)
    assert (settings.fps, settings.frame_counts, settings.keep) == (fps, counts, resolve("curate").keep)
    assert not (np.array(settings.size_buckets) % multiple).any()
