"""Training and testing recipes, in every shard reader, against frames that carry their numbers."""

from itertools import product

import numpy as np
import pytest
import simplejpeg
import torch
from PIL import Image

from clipshard import Dataset, UsageError
from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.readers.items.regions import regions
from clipshard.readers.items.sampling import selections
from clipshard.readers.pytorch import ClipStream
from support.videos import chirp, number_of, stamped

IMAGENET = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def numbers(frames):
    return [number_of(frame) for frame in frames]


def distance(image, expected):
    return np.abs(image - np.asarray(expected, float)).mean()


def resized(image, height, width):
    return Image.fromarray(image).resize((width, height), Image.Resampling.BOX)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_segments_take_the_middle_of_each_part_and_the_whole_sound(reader, out):
    item = reader(out, "train", num_frames=4, sampling="segments")()["c2"]
    assert numbers(item["frames"]) == [63, 69, 78, 84]
    assert item["timestamps"].tolist() == [2_100_000, 2_300_000, 2_600_000, 2_800_000]
    np.testing.assert_allclose(item["audio"], chirp(2, 8000, 8000), atol=1e-3)


@pytest.mark.parametrize("augment", [False, True])
def test_segments_spread_a_short_clips_frames_evenly(reader, out, augment):
    item = reader(out, "train", num_frames=25, sampling="segments", augment=augment)()["c2"]
    frames, repeats = np.unique(numbers(item["frames"]), return_counts=True)
    assert (frames.tolist(), set(repeats)) == (list(range(60, 90, 3)), {2, 3})
    assert numbers(item["frames"]) == sorted(numbers(item["frames"]))


def test_random_segments_vary_within_their_own_parts(reader, out):
    read = reader(out, "train", num_frames=4, sampling="segments", augment=True)
    found = {tuple(number % 30 // 3 for number in numbers(item["frames"])) for item in read().values()}
    assert len(found) > 3
    assert found <= set(product(range(3), range(3, 5), range(5, 8), range(8, 10)))


def test_random_segments_reach_every_frame():
    recipe = ItemOptions.of({"num_frames": 4, "sampling": "segments", "augment": True})
    draws = np.random.default_rng(0).random((50, 3))
    assert {step for draw in draws for step in selections(recipe, 10, Draw(*draw))[0].steps} == set(range(10))


@pytest.mark.parametrize("sampling", ["window", "segments"])
def test_zeros_pad_a_short_clip_after_normalising_and_length_counts_the_rest(reader, out, sampling):
    keys = ["id", "frames", "timestamps", "length"]
    items = reader(out, "odd", keys=keys, num_frames=5, sampling=sampling, pad="zeros", normalize="imagenet")()
    short = items["short"]
    assert (list(short), short["length"], items["both"]["length"]) == (keys, 3, 5)
    assert numbers((short["frames"][:3] * IMAGENET[1] + IMAGENET[0]) * 255) == [60, 63, 66]
    assert not short["frames"][3:].any()
    assert short["timestamps"].tolist() == [2_000_000, 2_100_000, 2_200_000, 0, 0]


def test_normalize_gives_float32_by_the_formula(reader, out):
    frames = reader(out, "train", num_frames=2, normalize="imagenet")()["c0"]["frames"]
    expected = (Dataset(out, "train", num_frames=2)[0]["frames"] / 255 - IMAGENET[0]) / IMAGENET[1]
    np.testing.assert_allclose(frames, expected.astype(np.float32), atol=1e-5, strict=True)


def test_views_run_from_end_to_end_in_time_and_along_the_longer_side(reader, out):
    items = reader(out, "odd", num_frames=2, crop=96, views=(3, 3))()
    item = items["both"]
    assert item["frames"].shape == (9, 2, 96, 96, 3)
    for view, (first, left) in enumerate((first, left) for first in (0, 27, 54) for left in (0, 32, 64)):
        assert distance(item["frames"][view], [stamped(first + k)[:, left : left + 96] for k in (0, 3)]) < 4
        assert item["timestamps"][view, 0] == first * 10**6 // 30
        np.testing.assert_allclose(item["audio"][view], chirp(first / 30, 1600, 8000), atol=1e-3)
    assert distance(items["tall"]["frames"][2, 0], stamped(1000, 96, 160)[64:]) < 4


def test_views_of_segments_shift_within_each_part(reader, out):
    item = reader(out, "train", num_frames=2, sampling="segments", views=(2, 1))()["c0"]
    assert [numbers(view) for view in item["frames"]] == [[3, 18], [9, 24]]


@pytest.mark.parametrize("split", ["train", "packed"])
@pytest.mark.parametrize("side", [120, 64, 40, 12])
def test_a_scale_of_one_resizes_the_central_square(reader, out, split, side):
    item = reader(out, split, crop=side, scale=1)()["c1"]
    assert distance(item["frames"][0], resized(stamped(30)[:, 32:128], side, side)) < 6


def test_a_jpeg_is_decoded_at_the_smallest_size_that_will_do_and_once_for_all_views(out, monkeypatch):
    shapes, decode = [], simplejpeg.decode_jpeg

    def noting(*arguments, **options):
        shapes.append((image := decode(*arguments, **options)).shape[:2])
        return image

    monkeypatch.setattr(simplejpeg, "decode_jpeg", noting)
    for side in (49, 48, 24, 5):
        Dataset(out, "train", num_frames=1, crop=side, scale=1, views=(1, 3))[0]
    Dataset(out, "train", keys=["audio", "timestamps"])[0]
    assert shapes == [(96, 160), (48, 80), (24, 40), (12, 20)]


def test_flip_mirrors_whole_clips_and_only_some(reader, out):
    plain = {item["id"]: item["frames"] for item in Dataset(out, "train", num_frames=3)}
    flipped = []
    for name, item in reader(out, "train", num_frames=3, flip=True)().items():
        flipped.append(not np.array_equal(item["frames"], plain[name]))
        np.testing.assert_array_equal(item["frames"], plain[name][:, :, ::-1] if flipped[-1] else plain[name])
    assert set(flipped) == {False, True}


def test_random_regions_cover_the_range_of_areas_and_are_stretched_by_a_third_at_most():
    recipe = ItemOptions.of({"crop": 400, "scale": (0.2, 0.5)})
    found = [regions(recipe, (480, 640), Draw(*draw))[0] for draw in np.random.default_rng(0).random((300, 3))]
    areas, aspects = np.array([(r.height * r.width / (480 * 640), r.width / r.height) for r in found]).T
    np.testing.assert_allclose([areas.min(), areas.max()], [0.2, 0.5], atol=0.01)
    np.testing.assert_allclose([aspects.min(), aspects.max()], [3 / 4, 4 / 3], atol=0.02)


@pytest.mark.parametrize("picture", [(96, 160), (255, 33), (720, 1280), (1, 1)])
def test_random_regions_lie_in_the_picture(picture):
    recipe = ItemOptions.of({"crop": (20, 30), "scale": (0.08, 1)})
    for draw in np.random.default_rng(0).random((200, 3)):
        (region,) = regions(recipe, picture, Draw(*draw))
        assert 0 <= region.top < region.top + region.height <= picture[0]
        assert 0 <= region.left < region.left + region.width <= picture[1]


def test_a_dataset_augments_by_its_seed_its_epoch_or_a_generator(out):
    def firsts(seed, epoch):
        dataset = Dataset(out, "train", keys="timestamps", num_frames=1, augment=True, seed=seed)
        dataset.set_epoch(epoch)
        return [item["timestamps"][0] % 10**6 for item in dataset]

    assert firsts(0, 1) != firsts(0, 0) == firsts(0, 0) != firsts(1, 0)
    assert len(set(firsts(0, 0))) > 3
    dataset = Dataset(out, "train", num_frames=1, augment=True)
    drawn = [dataset.sample(0, np.random.default_rng(seed))["timestamps"][0] for seed in (0, 1, 0)]
    assert drawn[0] == drawn[2] != drawn[1]


def test_a_datasets_text_has_its_arguments_and_no_address(out):
    found = repr(Dataset(out, "train", num_frames=2, crop=8, flip=True))
    assert found == f"Dataset({str(out)!r}, 'train', num_frames=2, crop=(8, 8), flip=True)"


def test_keys_give_paths_and_caption_lists(reader, out):
    item = reader(out, "train", keys=["id", "video_path", "captions"])()["c1"]
    assert item == {"id": "c1", "video_path": "wide.mov", "captions": ["é 1"]}


def test_counts_and_weights_need_no_shard(copy):
    for shard in copy.glob("*-of-*"):
        shard.unlink()
    train = Dataset(copy, "train")
    assert train.class_counts.tolist() == ClipStream(copy, "train").class_counts.tolist() == [6, 5, 0]
    np.testing.assert_allclose(
        train.balanced_weights, [0.1 if k % 2 else 1 / 12 for k in (0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8)]
    )
    np.testing.assert_allclose(Dataset(copy, "odd").balanced_weights, [0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": "segments"}, "needs num_frames"),
        ({"sampling": "segments", "num_frames": 2, "stride": 2}, "takes no stride"),
        ({"sampling": "uniform"}, "one of window, segments"),
        ({"pad": "edge"}, "one of last, zeros"),
        ({"scale": (0.5, 1)}, "scale needs crop"),
        ({"scale": (256, 320), "crop": 8}, "a share of the picture's area"),
        ({"scale": (1, 0.5), "crop": 8}, r"\(least, most\)"),
        ({"views": 3}, r"views must be \(times, crops\)"),
        ({"views": (2, 1)}, "needs num_frames"),
        ({"views": (1, 3)}, "needs crop"),
        ({"views": (1, 1), "flip": True}, "views are fixed"),
        ({"normalize": "kinetics"}, "normalize must be"),
        ({"normalize": ((124, 116, 104), (58, 57, 57))}, "on a scale from 0 to 1"),
        ({"keys": []}, "one or more names"),
        ({"keys": ["boxes"]}, "has no 'boxes'. Its keys are 'audio', "),
    ],
)
def test_a_recipe_that_cannot_be_followed_is_refused(out, options, message):
    with pytest.raises(UsageError, match=message):
        Dataset(out, "train", **options)


def test_a_misspelt_argument_is_a_type_error(reader, out):
    with pytest.raises(TypeError, match="'num_frame'"):
        reader(out, "train", num_frame=2)
