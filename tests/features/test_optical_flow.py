from dataclasses import replace

import cv2
import numpy as np
import pytest

from clipshard import Dataset
from clipshard.features.optical_flow import OpticalFlow, dense_flow
from clipshard.notes import Note
from clipshard.steps.plan.clip import Clip
from support.datasets import context, examples, shard_bytes, write_manifest
from support.features import ready, stored, view_of
from support.videos import make_video

_NOISE = cv2.GaussianBlur(np.random.default_rng(0).random((400, 400, 3)), (0, 0), 5)
TEXTURE = cv2.normalize(_NOISE, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def panning(number, width, height):
    """The picture moves 3 pixels right and 2 up with each frame."""
    return TEXTURE[2 * number :, 100 - 3 * number :][:height, :width].copy()


def test_a_pan_is_stored_as_mediasequence_has_it_and_read_in_pixels(project):
    import tensorflow as tf

    for name, size, seconds in [("wide", (96, 64), 1), ("tall", (64, 80), 1), ("still", (96, 64), 0.25)]:
        make_video(project.folder / f"{name}.mp4", seconds, 4, size, picture=panning)
    write_manifest(project.manifest, [{"id": name, "video_path": f"{name}.mp4"} for name in ("wide", "tall", "still")])
    project.build(features="optical_flow", fps="native", short_side="native")

    flows = {item["id"]: item["optical_flow"] for item in Dataset(project.out, "train")}
    shapes = {name: flow.shape for name, flow in flows.items()}
    assert shapes == {"wide": (3, 64, 96, 2), "tall": (3, 80, 64, 2), "still": (0, 64, 96, 2)}
    assert flows["wide"].dtype == np.float32
    np.testing.assert_allclose(np.median(flows["wide"], axis=(1, 2)), [[3, -2]] * 3, atol=0.25)

    record = examples(project.out)["wide"]
    facts = [context(record, f"FORWARD_FLOW/image/{name}") for name in ("saturation", "height", "width", "format")]
    assert facts == [[20], [64], [96], ["JPEG"]]
    steps, times = (record.feature_lists.feature_list[f"FORWARD_FLOW/image/{n}"] for n in ("encoded", "timestamp"))
    assert [time.int64_list.value[0] for time in times.feature] == [0, 250_000, 500_000]
    image = tf.io.decode_jpeg(steps.feature[0].bytes_list.value[0]).numpy()
    np.testing.assert_allclose(np.median(image, axis=(0, 1)), [255 * 23 / 40, 255 * 18 / 40, 0], atol=2)


def test_a_gone_video_keeps_the_only_copy_of_the_flow_that_the_release_found(project, monkeypatch):
    settings = {"features": "optical_flow", "frame_format": "none"}
    with monkeypatch.context() as patch:
        patch.delattr(OpticalFlow, "revision")
        patch.setattr(Clip, "entry", lambda *given, entry=Clip.entry: replace(entry(*given), revision=2))
        project.build(**settings)
    before = shard_bytes(project.out)
    (project.folder / "videos/v0.mp4").unlink()
    for computed in (2, 0):
        assert project.work(**settings) == (computed, {"optical_flow": computed})
        assert shard_bytes(project.out) == before


def test_a_patch_that_moves_over_a_still_picture_is_followed():
    frames = [TEXTURE[:192, :256].copy() for _ in range(2)]
    frames[0][60:140, 80:160] = frames[1][63:143, 86:166] = TEXTURE[300:380, 300:380]
    (flow,) = dense_flow(frames)
    assert np.abs(flow[75:125, 95:145] - [6, 3]).mean() < 0.25
    assert np.abs(flow[:, :50]).mean() < 0.1


@pytest.mark.parametrize("size", [(2, 2), (9, 300), (300, 17)])
def test_frames_of_any_size_have_flow(size):
    part, contents = stored(ready("optical_flow"), view_of([panning(number, *size) for number in range(2)]))
    assert contents.value(*part.fields).shape == (1, *size[::-1], 2)


@pytest.mark.parametrize(("step", "notes"), [(2, ()), (8, (Note.SATURATED_FLOW,))])
def test_motion_beyond_what_the_bytes_hold_is_counted(step, notes):
    part, _ = stored(ready("optical_flow"), view_of([panning(0, 256, 256), panning(step, 256, 256)]))
    assert part.notes == notes
