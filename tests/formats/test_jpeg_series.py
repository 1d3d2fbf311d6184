"""JPEGs that share a codec decode as each would alone."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from clipshard.errors import VideoError
from clipshard.media import image_file
from clipshard.media.image_file import ImageDecoder
from clipshard.settings import Settings
from support.decoding import pixels
from support.scenery import scenery

TURNED = Image.Exif()
TURNED[274] = 6
KINDS = [
    {},
    {"quality": 30, "optimize": True},
    {"subsampling": 0},
    {"progressive": True},
    {"restart_marker_blocks": 2},
    {"exif": TURNED},
    {"comment": "CS=ITU601"},
    {"keep_rgb": True},
    {"mode": "L"},
    {"mode": "CMYK"},
    {"shape": (24, 64)},
]


def jpeg(seed, mode="RGB", shape=(48, 64), **options):
    Image.fromarray(scenery(seed, *shape)).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def outcome(decoder, data):
    try:
        frame = decoder.decode(data, "1.jpg")
    except VideoError as error:
        return str(error)
    return frame.format.name, frame.height, frame.color_range, frame.rotation, frame.interlaced_frame, pixels(frame)


def assert_each_is_as_alone(series, monkeypatch):
    decoder = ImageDecoder(Settings())
    found = [outcome(decoder, data) for data in series]
    monkeypatch.setattr(image_file, "plain_layout", lambda data: None)
    assert found == [outcome(ImageDecoder(Settings()), data) for data in series]
    return found


def test_images_with_tables_of_their_own_share_one_codec(monkeypatch):
    made, make = [], image_file._new_codec
    monkeypatch.setattr(image_file, "_new_codec", lambda *words: made.append(1) or make(*words))
    decoder = ImageDecoder(Settings())
    for quality in (10, 50, 90, 100):
        data = jpeg(quality, quality=quality, optimize=True)
        (reference := Image.open(io.BytesIO(data))).draft("L", None)
        assert np.abs(decoder.decode(data, "1.jpg").to_ndarray()[:48].astype(int) - reference).max() <= 1
    assert len(made) == 1


def test_no_kind_of_image_changes_the_next(monkeypatch):
    series = [jpeg(seed, **kind) for one in KINDS for other in KINDS for seed, kind in enumerate([one, other])]
    assert_each_is_as_alone(series, monkeypatch)


@pytest.mark.parametrize("mark", [b"\xff\xc4", b"\xff\xdb"])
def test_an_image_that_lacks_a_table_does_not_get_that_of_the_one_before(mark, monkeypatch):
    whole = jpeg(0, optimize=True)
    at = whole.index(mark)
    lacking = whole[:at] + whole[at + 2 + int.from_bytes(whole[at + 2 : at + 4]) :]
    assert_each_is_as_alone([whole, lacking, whole], monkeypatch)


def test_damage_is_found_as_it_is_alone_and_shows_nothing_of_the_image_before(monkeypatch):
    rng, before, whole, series = random.Random(0), jpeg(0, optimize=True), jpeg(1, optimize=True), []
    for at in range(len(whole)):
        changed = whole[:at] + rng.randbytes(1) + whole[at + 1 :]
        series += [before, changed, before, whole[:at] + b"\xff\xd9", before, whole[:at]]
    found = assert_each_is_as_alone(series, monkeypatch)
    assert all(isinstance(each, str) for each in found[5::6])
