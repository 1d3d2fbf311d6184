"""Stored PNGs are ones that other libraries read, to the last bit."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from clipshard.records.formats.png import Png
from support.scenery import scenery


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (33, 47), (300, 400)])
def test_noise_comes_back_as_it_was(shape):
    picture = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)[:, ::-1]
    data = Png().encode(picture)
    Image.open(io.BytesIO(data)).verify()
    np.testing.assert_array_equal(Image.open(io.BytesIO(data)), picture)
    np.testing.assert_array_equal(Png().decode_image(data), picture)


def test_a_picture_is_about_as_small_as_opencv_makes_it():
    picture = scenery(0, 256, 340)
    assert len(Png().encode(picture)) < 1.1 * len(cv2.imencode(".png", picture)[1])
