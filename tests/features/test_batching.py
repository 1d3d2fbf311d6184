"""A feature's batches are filled from several clips, and no clip can tell."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest

from clipshard.features.base import Feature
from clipshard.features.batching import Batcher
from clipshard.pipeline import build
from support import tiny_models
from support.datasets import examples, write_manifest
from support.features import ready, view_of
from support.videos import make_video


@dataclass(frozen=True, kw_only=True)
class Dividing(Feature):
    """Its first batch waits until every other clip has put an input into the queue."""

    clips: int
    batches: list = field(default_factory=list)
    prepared: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))

    batch_size = 4

    def prepare(self, clip):
        yield clip
        self.prepared.release()

    def infer(self, batch):
        for _ in range(0 if self.batches else self.clips):
            self.prepared.acquire()
        self.batches.append(batch)
        return [2 / number for number in batch]

    def finish(self, clip, outputs):
        return outputs


def run(numbers):
    feature = Dividing(name="a", clips=len(numbers))
    batcher = Batcher(feature)
    with ThreadPoolExecutor(len(numbers)) as threads:
        return feature, [threads.submit(batcher.values, number) for number in numbers]


def test_clips_share_a_batch_and_each_gets_its_own_outputs():
    feature, results = run([1, 2, 4])
    assert [each.result() for each in results] == [[2], [1], [0.5]]
    assert len(feature.batches) <= 2


def test_an_input_that_fails_a_batch_fails_its_own_clip_alone():
    _, (first, bad, last) = run([1, 0, 4])
    assert (first.result(), type(bad.exception()), last.result()) == ([2], ZeroDivisionError, [0.5])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.clip(tmp_path_factory.mktemp("model"))[0]


def test_a_frames_vector_has_the_same_bits_in_any_company(model):
    feature, random = ready("image_embedding", model=model), np.random.default_rng(0)
    frames = [random.integers(0, 256, (*random.integers(20, 60, 2), 3), np.uint8) for _ in range(7)]
    alone = np.array([feature.infer([frame])[0] for frame in frames])
    for size in (2, 3, 4, 4, 4):
        chosen = random.choice(len(frames), size)
        np.testing.assert_array_equal(feature.infer([frames[at] for at in chosen]), alone[chosen])
    assert Batcher(feature).values(view_of(frames[:1]))[0].data.tolist() == alone[:1].tolist()


@pytest.mark.parametrize("frame_format", ["jpeg", "none"])
def test_a_record_has_the_same_bytes_whichever_rows_are_built_with_it(model, tmp_path, frame_format):
    make_video(tmp_path / "v.mp4", seconds=3)
    rows = [{"id": f"r{n}", "video_path": "v.mp4", "start": n / 4, "end": n / 4 + 0.1 * (n + 1)} for n in range(7)]

    def built(name, rows):
        settings = {"features": f"image_embedding:{model}", "frame_format": frame_format, "short_side": 32}
        build(write_manifest(tmp_path / "train.csv", rows), tmp_path / name, **settings)
        return examples(tmp_path / name)

    together = built("together", rows)
    assert built("few", rows[2::2]) == {name: together[name] for name in ("r2", "r4", "r6")}
