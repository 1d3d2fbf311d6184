"""`crop_bars` cuts off what is a bar, all of it, and nothing else."""

import cv2
import numpy as np
import pytest

from support.decoding import decode, decode_all, span
from support.scenery import scenery
from support.videos import make_video

HEIGHT, WIDTH = 180, 320


def scene(number, height, width):
    return np.maximum(scenery(3, 2 * HEIGHT, 2 * WIDTH)[:height, 3 * number :][:, :width], 40)


def boxed(top, bottom, left, right, level=0, inside=scene):
    def picture(number, width, height):
        own = inside(number, height - top - bottom, width - left - right)
        return np.pad(own, ((top, bottom), (left, right), (0, 0)), constant_values=level)

    return picture


def found_bars(tmp_path, picture, crf=23, **options):
    path = make_video(tmp_path / "a.mp4", 1, 10, (WIDTH, HEIGHT), picture=picture, options={"crf": str(crf)}, **options)
    geometry = decode(path, crop_bars=True).geometry
    top, left, height, width = geometry.bars.inside(HEIGHT, WIDTH)
    assert geometry.shape == (height, width)
    return top, HEIGHT - top - height, left, WIDTH - left - width


@pytest.mark.parametrize("crf", [18, 33])
@pytest.mark.parametrize(
    "bars", [(22, 22, 0, 0), (0, 0, 110, 110), (14, 14, 26, 26), (10, 36, 0, 0), (0, 0, 0, 18), (4, 4, 0, 0)], ids=str
)
def test_bars_are_cut_at_their_edges(tmp_path, bars, crf):
    assert found_bars(tmp_path, boxed(*bars), crf) == bars


def test_an_edge_within_a_square_of_colour_costs_a_line_of_the_picture(tmp_path):
    assert found_bars(tmp_path, boxed(21, 21, 0, 0)) == (22, 22, 0, 0)


def test_bars_are_found_when_they_are_grey_or_of_ten_bits(tmp_path):
    assert found_bars(tmp_path, boxed(22, 22, 0, 0, level=16)) == (22, 22, 0, 0)
    assert found_bars(tmp_path, boxed(22, 22, 0, 0), pix_fmt="yuv420p10le") == (22, 22, 0, 0)


def test_subtitles_and_a_logo_go_with_their_bars(tmp_path):
    def picture(number, width, height):
        image = boxed(30, 30, 0, 0)(number, width, height)
        cv2.putText(image, f"Line {number // 4} of this", (90, 170), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3)
        return cv2.circle(image, (290, 14), 8, (200, 40, 40), -1)

    assert found_bars(tmp_path, picture) == (30, 30, 0, 0)


def test_a_clip_that_begins_in_black_keeps_its_picture(tmp_path):
    def fading_in(number, height, width):
        return (scene(number, height, width) * (number / 9)).astype(np.uint8)

    assert found_bars(tmp_path, boxed(22, 22, 0, 0, inside=fading_in)) == (22, 22, 0, 0)
    assert found_bars(tmp_path, boxed(0, 0, 0, 0, inside=fading_in)) == (0, 0, 0, 0)


def test_a_dark_scene_between_bars_loses_the_bars_alone(tmp_path):
    def dim(number, height, width):
        return 8 + scene(number, height, width) // 24

    def with_black_sky(number, height, width):
        image = scene(number, height, width)
        image[: height // 3, width // 8 :] = 0
        return image

    assert found_bars(tmp_path, boxed(24, 24, 0, 0, inside=dim), 12) == (24, 24, 0, 0)
    assert found_bars(tmp_path, boxed(24, 24, 0, 0, inside=with_black_sky)) == (24, 24, 0, 0)


def lit_between(top, bottom, dark):
    def picture(number, width, height):
        image = dark(number, height, width).astype(np.uint8)
        image[top : height - bottom] = scene(number, height - top - bottom, width)
        return image

    return picture


def spotlight(number, width, height):
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return (scene(number, height, width) * np.clip(1 - 2 * rows**2 - 2 * columns**2, 0, 1)[..., None]).astype(np.uint8)


def fading_out_upwards_and_downwards(number, width, height):
    light = np.clip(1.6 - 2.2 * abs(np.linspace(-1, 1, height)), 0, 1)[:, None, None]
    return (scene(number, height, width) * light).astype(np.uint8)


def square_in_the_dark(number, width, height):
    return cv2.rectangle(
        np.zeros((height, width, 3), np.uint8), (9 * number, 60), (60 + 9 * number, 120), (250,) * 3, -1
    )


DARK_SCENES = {
    "all black": lambda number, width, height: np.zeros((height, width, 3), np.uint8),
    "all dim": lambda number, width, height: scene(number, height, width) // 16,
    "a black sky": lit_between(70, 0, lambda n, h, w: np.zeros((h, w, 3))),
    "dim above and below": lit_between(40, 40, lambda n, h, w: 2 + scene(n, h, w) // 12),
    "grain above and below": lit_between(
        40, 40, lambda n, h, w: np.random.default_rng(n).integers(0, 20, (h, w, 1)).repeat(3, 2)
    ),
    "a spotlight": spotlight,
    "soft edges": fading_out_upwards_and_downwards,
    "a square in the dark": square_in_the_dark,
    "bars that go": lambda number, *size: boxed(*[22 * (number < 8)] * 2, 0, 0)(number, *size),
}


@pytest.mark.parametrize("name", DARK_SCENES)
def test_a_dark_scene_is_no_bar(tmp_path, name):
    assert found_bars(tmp_path, DARK_SCENES[name], 12) == (0, 0, 0, 0)


def test_each_clip_has_its_own_bars_whichever_others_are_decoded_with_it(tmp_path):
    def picture(number, width, height):
        return boxed(*[(22, 22, 0, 0), (0, 0, 0, 0), (0, 0, 40, 40)][number // 10])(number, width, height)

    path = make_video(tmp_path / "a.mp4", 3, 10, (WIDTH, HEIGHT), picture=picture)
    spans = [span(0, 1), span(0.2, 0.8), span(0.5, 1.5), span(1, 2), span(2, 3)]
    together = decode_all(path, spans, crop_bars=True)
    assert [together[each].geometry.shape for each in spans] == [*[(136, 320)] * 2, *[(180, 320)] * 2, (180, 240)]
    assert all(decode_all(path, [each], crop_bars=True)[each].frames == together[each].frames for each in spans)
