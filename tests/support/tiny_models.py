"""Saves tiny models of real architectures, with seeded weights. Each gives its folder, the model and its processors."""

SMALL = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
PICTURE = SMALL | {"image_size": 16, "patch_size": 8}


def save(folder, model_class, config, *preprocessors):
    import torch

    torch.manual_seed(0)
    model = model_class(config).eval()
    for part in (model, *preprocessors):
        part.save_pretrained(folder)
    return str(folder), model, *preprocessors


def squarer():
    import transformers as hf

    return hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)


def clip(folder):
    import transformers as hf

    words = ["<|startoftext|>", "a</w>", "c", "a", "h", "t", "t</w>", "e</w>", "<|endoftext|>"]
    tokenizer = hf.CLIPTokenizer({word: number for number, word in enumerate(words)}, [])
    text = SMALL | {"vocab_size": 9, "max_position_embeddings": 12, "bos_token_id": 0, "eos_token_id": 8}
    config = hf.CLIPConfig(text_config=text, vision_config=PICTURE, projection_dim=6)
    return save(folder, hf.CLIPModel, config, squarer(), tokenizer)


def wav2vec2(folder):
    """A state stands for 320 samples."""
    import transformers as hf

    layers = {"conv_dim": (4, 4), "conv_stride": (20, 16), "conv_kernel": (20, 20), "num_conv_pos_embedding_groups": 2}
    return save(folder, hf.Wav2Vec2Model, hf.Wav2Vec2Config(**SMALL, **layers), hf.Wav2Vec2FeatureExtractor())
