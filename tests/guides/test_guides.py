"""Each guide runs from top to bottom after the demo, and prints what it says that it prints."""

import pytest

from support.manual import ROOT, broken_links, run_guide

CONTENTS = ROOT / "docs/guides/README.md"
GUIDES = sorted(set(CONTENTS.parent.glob("*.md")) - {CONTENTS})
WITH_REAL_WEIGHTS = CONTENTS.with_name("video-language-model.md")
"""`make test-models` runs it."""


@pytest.fixture(scope="module")
def tiny_clip(tmp_path_factory):
    """The folder of a CLIP model with random weights, whose vectors are as wide as those of the guide's model."""
    import transformers

    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPConfig(
        text_config=small | {"vocab_size": 3, "bos_token_id": 0, "eos_token_id": 1},
        vision_config=small | {"image_size": 16, "patch_size": 8},
        projection_dim=768,
    )
    folder = tmp_path_factory.mktemp("model")
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16).save_pretrained(folder)
    words = {"<|startoftext|>": 0, "<|endoftext|>": 1, "a</w>": 2}
    transformers.CLIPTokenizer(words, [], model_max_length=16).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("path", sorted(set(GUIDES) - {WITH_REAL_WEIGHTS}), ids=lambda path: path.stem)
def test_a_guide_prints_what_it_shows(path, demo, request, monkeypatch, capsys):
    monkeypatch.chdir(demo)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    if "$MODEL" in path.read_text():
        monkeypatch.setenv("MODEL", str(request.getfixturevalue("tiny_clip")))
    assert "batch" in run_guide(path, demo, capsys)


@pytest.mark.parametrize("path", [CONTENTS, *GUIDES], ids=lambda path: path.stem)
def test_links_lead_somewhere(path):
    assert broken_links(path) == []


def test_the_contents_list_every_guide():
    assert [path.name for path in GUIDES if f"({path.name})" not in CONTENTS.read_text()] == []
