"""A video can stand in for a record."""

from contextlib import closing

import numpy as np
import pytest

from clipshard.media.sampling import Span
from clipshard.pipeline import build
from clipshard.readers.shards.batches import finished
from clipshard.readers.shards.items import Items
from clipshard.readers.shards.options import Draw
from clipshard.readers.videos.footage import Footage, VideoMedia
from clipshard.readers.videos.opening import open_video
from clipshard.settings.config import resolve
from support.datasets import write_manifest
from support.videos import make_video


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    video = make_video(folder / "v.mp4", seconds=2)
    settings = {"fps": "native", "short_side": 48, "frame_format": "png"}
    build(
        write_manifest(folder / "train.csv", [{"video_path": video, "start": 0.5, "end": 1.5}]),
        folder / "out",
        **settings,
    )
    return str(video), folder / "out", resolve(None, settings)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"num_frames": 4, "stride": 3, "crop": 24, "scale": (0.3, 1), "flip": True, "augment": True},
        {"num_frames": 5, "sampling": "segments", "crop": 32, "views": (2, 3), "normalize": "clip"},
        {"num_frames": 40, "pad": "zeros"},
    ],
)
def test_an_item_from_a_video_is_that_of_a_lossless_record(built, arguments):
    video, out, settings = built
    items = Items(out, "train", arguments)
    entry, draw = items.catalogue.entry(0), Draw(0.7, 0.2, 0.9) if items.options.is_random else None
    with closing(open_video(video, settings)) as file:
        media = VideoMedia(file, Footage.of(file, Span.of(500_000, 1_500_000), settings), settings)
        item = finished(items.draft_from(entry, items.split.contents(entry), media, draw))
    np.testing.assert_equal(item, items.read(0, draw))
