"""Where boxes are asked for, the chosen frames include one that has them."""

import numpy as np
import pytest

from clipshard import Dataset
from clipshard.pipeline import build
from support.videos import make_video, number_of

KEY_TIMES = (0.1, 0.4, 2, 3)
"""The first two clips are short, since they would begin before the video, so their key frames are off the middle."""
RECIPES = [
    {"num_frames": 1},
    {"num_frames": 4, "stride": 4},
    {"num_frames": 8, "stride": 4, "pad": "zeros"},
    {"stride": 3},
    {"num_frames": 4, "sampling": "segments"},
    {"num_frames": 3, "stride": 2, "augment": True},
    {"num_frames": 4, "sampling": "segments", "augment": True},
    {"num_frames": 3, "stride": 3, "views": (3, 1)},
    {"num_frames": 4, "sampling": "segments", "views": (3, 1)},
]


@pytest.fixture(scope="module")
def ava(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ava")
    make_video(folder / "film.mp4", 4)
    (folder / "train.csv").write_text("".join(f"film,{time},0.1,0.1,0.9,0.9,12,1\n" for time in KEY_TIMES))
    build(folder / "train.csv", folder / "out", config="ava", short_side="native", shuffle_csv=False, num_shards=1)
    return folder / "out"


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_every_item_and_view_has_its_box_on_the_key_frame(reader, ava, recipe):
    items = reader(ava, "train", keys=["id", "frames", "boxes", "timestamps"], **recipe)()
    for item, time in zip(items.values(), KEY_TIMES, strict=True):
        views = (item["frames"], item["timestamps"], item["boxes"]["frame"])
        for frames, times, places in zip(*views, strict=True) if "views" in recipe else [views]:
            assert (times[places[0]], number_of(frames[places[0]])) == (time * 1e6, time * 30)
            assert (np.diff(times[times > 0]) >= 0).all()


def test_a_random_window_has_the_key_frame_at_any_of_its_places(ava):
    dataset = Dataset(ava, "train", keys=["boxes", "timestamps"], num_frames=4, stride=2, augment=True)
    items = [dataset.sample(2, np.random.default_rng(seed)) for seed in range(30)]
    assert {int(item["boxes"]["frame"][0]) for item in items} == {0, 1, 2, 3}
    assert {step for item in items for step in np.diff(item["timestamps"])} == {200_000}


def test_the_window_stays_in_the_middle_if_no_boxes_are_asked_for(ava):
    item = Dataset(ava, "train", keys=["timestamps"], num_frames=4, stride=4)[2]
    assert item["timestamps"].tolist() == [1_300_000, 1_700_000, 2_100_000, 2_500_000]
