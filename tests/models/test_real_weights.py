"""Builds with published models, by name, against transformers' own processor and model on what the readers give."""

import re

import numpy as np
import pytest
import torch
import transformers

from clipshard import Dataset
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.pipeline import build
from support.datasets import write_manifest
from support.features import computed, cosines, ready
from support.videos import chirp, make_video

DINO, SIGLIP = "facebook/dinov2-small", "google/siglip-base-patch16-224"
WHISPER, WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
CAPTIONS = {"true": "red, green and blue stripes", "false": "a dog runs along the beach"}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    make_video(folder / "video.mp4", seconds=2.5, size=(400, 240), audio="aac")
    rows = [{"id": name, "video_path": "video.mp4", "caption": caption} for name, caption in CAPTIONS.items()]
    features = [
        {"kind": "image_embedding", "model": DINO, "name": "dino", "dtype": "float16"},
        {"kind": "image_embedding", "model": SIGLIP, "name": "siglip"},
        {"kind": "caption_match", "model": SIGLIP},
        {"kind": "audio_embedding", "model": WHISPER, "name": "whisper"},
        {"kind": "audio_embedding", "model": WAV2VEC2, "name": "wav2vec2"},
    ]
    features = [feature | {"precision": "float32"} for feature in features]
    manifest = write_manifest(folder / "train.csv", rows)
    build(manifest, folder / "out", features=features, num_frames=2, decode_audio=True, sample_rate=16000)
    return {item["id"]: item for item in Dataset(folder / "out", "train")}


def pretrained(name):
    return transformers.AutoModel.from_pretrained(name), transformers.AutoProcessor.from_pretrained(name)


def assert_alike(found, expected):
    least = cosines(found, expected).min()
    print(f"least cosine: {least:.7f}")
    assert least > 0.999
    # The rows of one clip are much alike, so their differences show more: that each row is in its own place.
    assert cosines(np.diff(found.astype(np.float32), axis=0), np.diff(expected, axis=0)).min() > 0.99


def test_dinov2(items):
    (model, processor), item = pretrained(DINO), items["true"]
    assert item["dino"].dtype == np.float16
    assert_alike(item["dino"], model(**processor(images=list(item["frames"]), return_tensors="pt")).pooler_output)


def test_siglip_and_its_caption_match(items):
    (model, processor), frames = pretrained(SIGLIP), list(items["true"]["frames"])
    inputs = processor(text=list(CAPTIONS.values()), images=frames, padding="max_length", return_tensors="pt")
    output = model(**inputs)
    pictures = output.vision_model_output.pooler_output
    assert_alike(items["true"]["siglip"], pictures)
    scores = [items[name]["caption_match"] for name in CAPTIONS]
    np.testing.assert_allclose(scores, torch.cosine_similarity(output.text_embeds, pictures.mean(0)[None]), atol=1e-4)
    assert scores[0] > scores[1]


def test_the_clip_features_preset_gives_what_siglip_makes_of_the_whole_picture(tmp_path):
    make_video(tmp_path / "video.mp4", seconds=2, size=(640, 360))
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": "video.mp4"}])
    build(manifest, tmp_path / "out", "clip_features")
    build(manifest, tmp_path / "whole", fps=1, sample_offset=0.5, short_side="native", frame_format="png")
    (model, processor), frames = pretrained(SIGLIP), list(Dataset(tmp_path / "whole", "train")[0]["frames"])
    expected = model.get_image_features(**processor(images=frames, return_tensors="pt")).pooler_output
    assert cosines(Dataset(tmp_path / "out", "train")[0]["image_embedding"], expected).min() > 0.99


@pytest.mark.parametrize(("name", "key"), [(WHISPER, "whisper"), (WAV2VEC2, "wav2vec2")])
def test_models_of_sound(items, name, key):
    (model, processor), item = pretrained(name), items["true"]
    encoder = model.encoder if key == "whisper" else model
    states = encoder(**processor(audio=item["audio"], sampling_rate=16000, return_tensors="pt")).last_hidden_state[0]
    assert_alike(item[key], torch.stack([states[:50].mean(0), states[50:100].mean(0)]))


def test_sound_is_resampled_to_the_models_rate():
    feature = ready("audio_embedding", model=WAV2VEC2, precision="float32")
    assert_alike(*(computed(feature, sound=chirp(0, 2 * rate, rate), rate=rate) for rate in (48000, 16000)))


@pytest.mark.parametrize(
    ("kind", "name", "key"), [("image_embedding", DINO, "dino"), ("audio_embedding", WHISPER, "whisper")]
)
def test_auto_takes_bfloat16_and_stays_within_a_cosine_of_float32(items, monkeypatch, kind, name, key):
    """A processor that lacks bfloat16 emulates it, slowly."""
    monkeypatch.setattr("clipshard.features.models.precision.has_bfloat16", lambda device: True)
    feature, item = ready(kind, model=name), items["true"]
    found = computed(feature, frames=item["frames"], sound=item["audio"])
    assert 0.999 < cosines(found, item[key]).min() < 1 - 1e-6


def test_a_name_is_pinned_to_a_commit_that_can_be_asked_for():
    pinned = Checkpoint.find(DINO)
    assert re.fullmatch("[0-9a-f]{40}", pinned.revision)
    assert Checkpoint.find(f"{DINO}@{pinned.revision}") == pinned
