"""The kinds that run a model, on tiny ones. They share a file because importing transformers takes seconds."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from clipshard import Dataset
from clipshard.errors import UsageError, VideoError
from clipshard.features.base import Value
from clipshard.features.batching import Batcher
from clipshard.features.caption_match import CaptionMatch
from clipshard.notes import Note
from clipshard.pipeline import build
from clipshard.settings.config import resolve
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.recipe import Recipe
from support import tiny_models
from support.datasets import shard_bytes, write_manifest
from support.features import computed, cosines, ready, view_of
from support.tiny_models import PICTURE, SMALL
from support.videos import chirp, make_video

FRAMES = np.random.default_rng(0).integers(0, 256, (19, 24, 40, 3), np.uint8)


@pytest.fixture(scope="module")
def hf():
    import torch
    import transformers

    with torch.no_grad():
        yield transformers


@pytest.fixture(autouse=True)
def processor_without_bfloat16(monkeypatch):
    """Values are compared to five digits, on any machine."""
    monkeypatch.setattr("clipshard.features.models.precision.has_bfloat16", lambda device: False)


@pytest.fixture(scope="module")
def save(hf, tmp_path_factory):
    return lambda *parts: tiny_models.save(tmp_path_factory.mktemp("model"), *parts)


@pytest.fixture(scope="module")
def squarer():
    return tiny_models.squarer()


@pytest.fixture(scope="module")
def clip(hf, tmp_path_factory):
    return tiny_models.clip(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def vit(hf, save, squarer):
    return save(hf.ViTForImageClassification, hf.ViTConfig(**PICTURE), squarer)


@pytest.fixture(scope="module")
def wav2vec2(hf, tmp_path_factory):
    return tiny_models.wav2vec2(tmp_path_factory.mktemp("model"))


def pixels(processor, frames=FRAMES):
    return processor(images=list(frames), return_tensors="pt", input_data_format="channels_last")


def heard(extractor, sound):
    return extractor(sound, sampling_rate=16000, return_tensors="pt")


def assert_close(found, expected):
    np.testing.assert_allclose(found, np.asarray(expected), atol=1e-5, strict=True)


def test_a_clip_model_gives_its_projected_feature(clip):
    folder, model, processor, _ = clip
    expected = model.visual_projection(model.vision_model(**pixels(processor)).pooler_output)
    assert_close(computed(ready("image_embedding", model=folder), frames=FRAMES), expected)


def test_a_clip_tower_that_was_saved_alone_keeps_its_projection(hf, save, squarer):
    folder, model, _ = save(hf.CLIPVisionModelWithProjection, hf.CLIPVisionConfig(**PICTURE, projection_dim=5), squarer)
    assert_close(computed(ready("image_embedding", model=folder), frames=FRAMES), model(**pixels(squarer)).image_embeds)


def test_a_classifier_without_a_pooler_gives_its_class_token_and_not_made_up_weights(vit):
    folder, model, processor = vit
    expected = model.vit(**pixels(processor)).last_hidden_state[:, 0]
    assert_close(computed(ready("image_embedding", model=folder), frames=FRAMES), expected)


@pytest.mark.parametrize("architecture", ["test_vit", "test_resnet"])
def test_a_checkpoint_that_timm_saved_gives_timms_own_pooled_features(hf, tmp_path, architecture):
    import timm
    import torch
    from PIL import Image

    torch.manual_seed(0)
    model = timm.create_model(architecture, num_classes=3).eval()
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    states = model.forward_features(torch.stack([prepare(Image.fromarray(frame)) for frame in FRAMES]))
    expected = model.forward_head(states, pre_logits=True)
    assert_close(computed(ready("image_embedding", model=str(tmp_path)), frames=FRAMES), expected)


def test_frames_three_pixels_high_are_not_taken_for_channels(vit):
    folder, model, processor = vit
    expected = model.vit(**pixels(processor, FRAMES[:2, :3])).last_hidden_state[:, 0]
    assert_close(computed(ready("image_embedding", model=folder), frames=FRAMES[:2, :3]), expected)


def test_threads_share_one_model_and_get_the_same_bytes(vit):
    features = [ready("image_embedding", model=vit[0]) for _ in range(6)]
    with ThreadPoolExecutor(6) as threads:
        results = set(threads.map(lambda feature: computed(feature, frames=FRAMES).tobytes(), features))
    assert len(results) == len({id(feature.encoder) for feature in features}) == 1


def test_a_long_sound_gives_the_mean_state_of_each_whole_second(wav2vec2):
    folder, model, extractor = wav2vec2
    sound = chirp(0, 520_000, 16000)
    first, rest = (model(**heard(extractor, part)).last_hidden_state[0] for part in np.split(sound, [480_000]))
    expected = [second.mean(0) for second in (*first.split(50), *rest.split(50)[:2])]
    assert_close(computed(ready("audio_embedding", model=folder), sound=sound), np.stack(expected))


def test_less_than_a_second_gives_no_row(wav2vec2):
    assert computed(ready("audio_embedding", model=wav2vec2[0]), sound=chirp(0, 15999, 16000)).shape == (0, 8)


def test_whispers_states_for_its_padding_are_left_out(hf, save):
    sizes = {
        f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    config = hf.WhisperConfig(d_model=8, max_source_positions=200, **sizes)
    folder, model, extractor = save(hf.WhisperModel, config, hf.WhisperFeatureExtractor(chunk_length=4))
    sound = chirp(0, 88_000, 16000)
    first, rest = (model.encoder(**heard(extractor, part)).last_hidden_state[0] for part in np.split(sound, [64_000]))
    expected = [second.mean(0) for second in (*first.split(50), rest[:50])]
    assert_close(computed(ready("audio_embedding", model=folder), sound=sound), np.stack(expected))


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_a_model_that_pools_hears_each_second_alone(hf, save):
    sizes = {"max_length": 100, "num_mel_bins": 16}
    folder, model, extractor = save(hf.ASTModel, hf.ASTConfig(**SMALL, **sizes), hf.ASTFeatureExtractor(**sizes))
    sound = chirp(0, 40_000, 16000)
    expected = model(**heard(extractor, [sound[:16000], sound[16000:32000]])).pooler_output
    assert_close(computed(ready("audio_embedding", model=folder), sound=sound), expected)


def test_caption_match_is_the_cosine_of_the_caption_and_the_mean_frame(clip):
    import torch

    folder, model, processor, tokenizer = clip
    text = model.get_text_features(**tokenizer(["the cat"], return_tensors="pt")).pooler_output
    picture = model.get_image_features(**pixels(processor)).pooler_output.mean(0, keepdim=True)
    score, _ = Batcher(ready("caption_match", model=folder)).values(view_of(FRAMES, caption="the cat"))
    assert score.data == pytest.approx(float(torch.cosine_similarity(text, picture)), abs=1e-5)


def test_of_several_captions_each_is_scored_and_the_best_counts(clip, tmp_path):
    import torch

    folder, model, processor, tokenizer = clip
    make_video(tmp_path / "v.mp4", seconds=1)
    captions = {"a": ["the cat", "a hat", "at"], "b": ["at", "a hat", "the cat"], "c": ["a hat"]}
    rows = [{"id": name, "video_path": "v.mp4", "caption": each} for name, each in captions.items()]
    (tmp_path / "train.json").write_text(json.dumps(rows))
    build(tmp_path / "train.json", tmp_path / "out", features=f"caption_match:{folder}", keep="caption_match > -1")
    items = list(Dataset(tmp_path / "out", "train"))
    assert len(items) == 3
    for item in items:
        picture = model.get_image_features(**pixels(processor, item["frames"])).pooler_output.mean(0, keepdim=True)
        texts = model.get_text_features(**tokenizer(captions[item["id"]], padding=True, return_tensors="pt"))
        expected = torch.cosine_similarity(texts.pooler_output, picture)
        assert_close(item["caption_match_each"], expected)
        assert_close(item["caption_match"], expected.max())


def test_a_gone_video_keeps_the_score_of_a_release_that_read_the_first_caption_alone(clip, tmp_path, monkeypatch):
    video = make_video(tmp_path / "v.mp4", seconds=1)
    (tmp_path / "train.json").write_text(json.dumps([{"video_path": "v.mp4", "caption": ["the cat", "a hat"]}]))

    def built():
        build(tmp_path / "train.json", tmp_path / "out", features=f"caption_match:{clip[0]}", frame_format="none")
        return Dataset(tmp_path / "out", "train")[0]

    with monkeypatch.context() as patch:
        patch.delattr(CaptionMatch, "revision")
        patch.delattr(CaptionMatch, "field_names")
        patch.setattr(CaptionMatch, "row_inputs", lambda self, row, clip_id: row.captions[:1])
        patch.setattr(CaptionMatch, "finish", lambda self, clip, outputs: [Value(0.25)])
        patch.setattr(Clip, "entry", lambda *given, entry=Clip.entry: replace(entry(*given), revision=2))
        assert "caption_match_each" not in built()
    video.unlink()
    for _ in range(2):
        item = built()
        assert (item["caption_match"], item["caption_match_each"].tolist()) == (0.25, [0.25, -1])


def test_a_blank_caption_beside_others_is_never_the_best(clip):
    view = view_of(FRAMES[:1], caption=" ")
    view = replace(view, row=replace(view.row, more_captions=("a cat",)))
    score, each = Batcher(ready("caption_match", model=clip[0])).values(view)
    assert each.data.tolist() == [-1, score.data]


def test_caption_match_with_a_key_stores_the_score_alone(clip):
    settings = resolve(None, {"features": [{"kind": "caption_match", "model": clip[0], "key": "fit"}]})
    (planned,) = Recipe.of(settings).features
    assert len(planned.batcher.values(view_of(FRAMES[:1], caption="a cat"))) == len(planned.names) == 1


@pytest.mark.parametrize("family", ["Siglip", "Siglip2"])
def test_siglip_gets_lower_case_from_a_tokenizer_that_keeps_capitals(hf, save, family):
    """SigLIP 2's checkpoints of one size have SigLIP's classes."""
    import torch

    words = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *"acthACTH"]
    tokenizer = hf.GemmaTokenizer({word: number for number, word in enumerate(words)}, [])
    assert tokenizer("A Cat")["input_ids"] != tokenizer("a cat")["input_ids"]
    text = SMALL | {"vocab_size": len(words), "max_position_embeddings": 12, "bos_token_id": 2, "eos_token_id": 1}
    config = getattr(hf, f"{family}Config")(text_config=text, vision_config=PICTURE | {"num_patches": 4})
    sizes = {"patch_size": 8, "max_num_patches": 4} if family == "Siglip2" else {"size": {"height": 16, "width": 16}}
    processor = getattr(hf, f"{family}ImageProcessor")(**sizes)
    folder, model, *_ = save(getattr(hf, f"{family}Model"), config, processor, tokenizer)
    tokens = hf.AutoTokenizer.from_pretrained(folder)(
        ["a cat"], padding="max_length", max_length=12, return_tensors="pt"
    )
    picture = model.get_image_features(**pixels(processor, FRAMES[:1])).pooler_output
    expected = torch.cosine_similarity(model.get_text_features(**tokens).pooler_output, picture)
    score, _ = Batcher(ready("caption_match", model=folder)).values(view_of(FRAMES[:1], caption="A Cat"))
    assert score.data == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize(("words", "notes"), [(10, ()), (11, (Note.LONG_CAPTION,))])
def test_a_caption_that_the_model_cuts_short_is_counted(clip, words, notes):
    value, _ = Batcher(ready("caption_match", model=clip[0])).values(view_of(FRAMES[:1], caption="a " * words))
    assert value.notes == notes


def test_a_clip_without_a_caption_fails_caption_match(clip):
    with pytest.raises(VideoError, match="needs a caption"):
        computed(ready("caption_match", model=clip[0]), frames=FRAMES, caption=" ")


@pytest.mark.parametrize(
    ("kind", "model", "complaint"),
    [
        ("image_embedding", "wav2vec2", "not a model of images"),
        ("audio_embedding", "vit", "not a model of sound"),
        ("caption_match", "vit", "does not embed both text and images"),
    ],
)
def test_a_model_of_the_wrong_sort_is_refused(request, kind, model, complaint):
    with pytest.raises(UsageError, match=complaint):
        ready(kind, model=request.getfixturevalue(model)[0])


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https://git-lfs"), "can't use the model"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "image processor"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: edit_config(folder, vision_config=PICTURE | {"num_hidden_layers": 2}), "lacks weights"),
        (shutil.rmtree, "neither a folder"),
    ],
)
def test_a_damaged_model_is_refused(clip, tmp_path, damage, complaint):
    damage(folder := shutil.copytree(clip[0], tmp_path / "model"))
    with pytest.raises(UsageError, match=complaint):
        ready("caption_match", model=str(folder))


def test_a_model_with_random_output_is_refused(hf, save, squarer):
    folder, *_ = save(hf.ViTMAEModel, hf.ViTMAEConfig(**PICTURE | {"patch_size": 2}, initializer_range=1.0), squarer)
    with pytest.raises(UsageError, match="output is random"):
        ready("image_embedding", model=folder)


def test_a_models_own_code_is_never_run(vit, tmp_path):
    folder = shutil.copytree(vit[0], tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(UsageError, match="needs code of its own"):
        ready("image_embedding", model=str(folder))
    assert not (tmp_path / "ran").exists()


def test_the_revision_follows_a_folders_contents_and_not_its_place(vit, tmp_path):
    folder = shutil.copytree(vit[0], tmp_path / "model")
    original, moved = (ready("image_embedding", model=str(each)) for each in (vit[0], folder))
    edit_config(folder, layer_norm_eps=1e-3)
    assert original.revision() == moved.revision() != ready("image_embedding", model=str(folder)).revision()


def is_bfloat16(values):
    return not (np.asarray(values, np.float32).view(np.uint32) & 0xFFFF).any()


@pytest.mark.parametrize(
    ("precision", "is_native", "is_halved"),
    [("auto", False, False), ("auto", True, True), ("float32", True, False), ("bfloat16", False, True)],
)
def test_auto_is_bfloat16_only_where_that_is_native(vit, tmp_path, monkeypatch, precision, is_native, is_halved):
    monkeypatch.setattr("clipshard.features.models.precision.has_bfloat16", lambda device: is_native)
    folder = shutil.copytree(vit[0], tmp_path / "model")
    found = computed(ready("image_embedding", model=str(folder), precision=precision), frames=FRAMES)
    assert (found.dtype, is_bfloat16(found)) == (np.float32, is_halved)
    assert cosines(found, vit[1].vit(**pixels(vit[2])).last_hidden_state[:, 0]).min() > 0.999


def test_auto_keeps_float32_for_a_model_that_bfloat16_would_change(hf, squarer, tmp_path, monkeypatch):
    monkeypatch.setattr("clipshard.features.models.precision.has_bfloat16", lambda device: True)
    _, model, _ = tiny_models.save(tmp_path, hf.ViTModel, hf.ViTConfig(**PICTURE), squarer)
    model.embeddings.position_embeddings += 30  # Beside this, bfloat16 has no digits left for the picture.
    model.save_pretrained(tmp_path)
    expected = model(**pixels(squarer)).pooler_output
    halved = computed(ready("image_embedding", model=str(tmp_path), precision="bfloat16"), frames=FRAMES)
    assert cosines(halved, expected).min() < 0.999
    assert_close(computed(ready("image_embedding", model=str(tmp_path)), frames=FRAMES), expected)


def test_a_change_of_precision_computes_nothing_again_and_all_kinds_take_it(project, clip, wav2vec2):
    def features(precision):
        models = {"image_embedding": clip[0], "caption_match": clip[0], "audio_embedding": wav2vec2[0]}
        return [{"kind": kind, "model": model, "precision": precision} for kind, model in models.items()]

    project.build("exact", features=features("float32"), decode_audio=True)
    project.build(features=features("bfloat16"), decode_audio=True)
    halved, exact = (Dataset(project.folder / name, "train")[0] for name in ("out", "exact"))
    for key in ("image_embedding", "audio_embedding"):
        assert 0.999 < cosines(halved[key], exact[key]).min() < 1 - 1e-7
    assert halved["caption_match"] == pytest.approx(exact["caption_match"], abs=0.02)
    decoded, computed_again = project.work(features=features("float32"), decode_audio=True)
    assert (decoded, sum(computed_again.values())) == (0, 0)


def test_a_device_that_is_not_there_stops_the_build(project, vit):
    with pytest.raises(UsageError, match="cuda:99, and PyTorch finds no such device"):
        project.build(features=[{"kind": "image_embedding", "model": vit[0], "device": "cuda:99"}])
    assert shard_bytes(project.out) == {}


def test_embeddings_that_are_added_later_equal_those_built_at_once(project, clip, wav2vec2):
    features = f"image_embedding:{clip[0]},audio_embedding:{wav2vec2[0]},caption_match:{clip[0]}"
    project.build("at_once", features=features, decode_audio=True)
    project.build(decode_audio=True)
    project.remove_videos()
    everything = dict.fromkeys(["image_embedding", "audio_embedding", "caption_match"], 3)
    assert project.work(features=features, decode_audio=True) == (0, everything)
    assert shard_bytes(project.out) == shard_bytes(project.folder / "at_once")

    item = Dataset(project.out, "train")[0]
    stored = clip[1].get_image_features(**pixels(clip[2], item["frames"])).pooler_output
    assert_close(item["image_embedding"], stored)
    assert item["audio_embedding"].shape == (2, 8)


def test_of_a_row_only_the_captions_decide_caption_match(clip):
    feature, row = ready("caption_match", model=clip[0]), view_of(caption="a cat").row
    relabelled, reworded = replace(row, labels=("a",)), replace(row, more_captions=("a hat",))
    assert feature.row_inputs(row, "a") == feature.row_inputs(relabelled, "b") != feature.row_inputs(reworded, "a")


def test_the_clip_features_preset_gives_padded_rows_and_their_number(project, clip):
    build(project.manifest, project.out, "clip_features", features=f"image_embedding:{clip[0]}", workers=1)
    item = Dataset(project.out, "train", num_frames=10, pad="zeros", keys=["image_embedding", "length"])[0]
    assert item["length"] == 2
    assert item["image_embedding"].any(axis=1).tolist() == [True] * 2 + [False] * 8


def test_the_clip_features_preset_leaves_the_cropping_to_the_model(hf, save, tmp_path):
    stretcher = hf.SiglipImageProcessor(size={"height": 16, "width": 16})
    folder, model, _ = save(hf.ViTModel, hf.ViTConfig(**PICTURE, initializer_range=0.2), stretcher)
    make_video(tmp_path / "v.mp4", seconds=2, size=(400, 160))
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": "v.mp4"}])
    build(manifest, tmp_path / "out", "clip_features", features=f"image_embedding:{folder}")
    build(manifest, tmp_path / "whole", fps=1, sample_offset=0.5, short_side="native", frame_format="png")
    expected = model(**pixels(stretcher, Dataset(tmp_path / "whole", "train")[0]["frames"])).pooler_output
    assert cosines(Dataset(tmp_path / "out", "train")[0]["image_embedding"], expected).min() > 0.999


def test_a_cuda_device_asks_for_a_gpu_even_from_a_launcher_that_has_none(vit):
    settings = resolve(None, {"features": [{"kind": "image_embedding", "model": vit[0], "device": "cuda:99"}]})
    assert Recipe.of(settings).resource_hints["accelerator"].startswith("type:nvidia-l4;count:1;")
