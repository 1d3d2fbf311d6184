"""Turns frames, and captions, into vectors."""

from itertools import islice
from typing import Any

import numpy as np
import PIL.Image
import transformers

from clipshard.features.base import ClipView
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.features.models.runtime import Vectors, check_output, network, run, to_numpy
from clipshard.records.formats.base import Image

BATCH = 16
"""A batch never mixes clips. Rounding depends on a batch's size, and a clip's bytes must not depend on the others."""


class ImageEncoder:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._model, self._device = network(checkpoint, device), device
        if not (hasattr(self._model, "get_image_features") or self._model.main_input_name == "pixel_values"):
            raise ValueError(f"{type(self._model).__name__} is not a model of images")
        self._processor = checkpoint.load(transformers.AutoImageProcessor)
        trial = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
        check_output(lambda: self._batch([trial]))

    def embed(self, clip: ClipView) -> Vectors:
        """Return a vector for each frame. Features that share a model share this work."""
        if self not in clip.shared:
            frames, rows = clip.frames(), []
            while batch := list(islice(frames, BATCH)):
                rows.append(run(self._batch, batch))
            clip.shared[self] = np.concatenate(rows)
        vectors: Vectors = clip.shared[self]
        return vectors

    def _batch(self, frames: list[Image]) -> Vectors:
        # With arrays, the processor would guess which axis has the colours.
        images = [PIL.Image.fromarray(frame) for frame in frames]
        inputs = self._processor(images=images, return_tensors="pt").to(self._device)
        return to_numpy(self._pooled(getattr(self._model, "get_image_features", self._model)(**inputs)))

    def _pooled(self, output: Any) -> Any:
        for name in ("image_embeds", "pooler_output"):
            if (pooled := getattr(output, name, None)) is not None:
                return pooled.flatten(1) if pooled.ndim == 4 else pooled  # A convolutional model gives [N, D, 1, 1].
        states = output.last_hidden_state
        if states.ndim != 3:
            raise ValueError(f"{type(self._model).__name__} has no pooled output")
        return states[:, 0] if hasattr(getattr(self._model, "embeddings", None), "cls_token") else states.mean(1)


class TextEncoder:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._model, self._device = network(checkpoint, device), device
        if not (hasattr(self._model, "get_text_features") and hasattr(self._model, "get_image_features")):
            raise ValueError(f"{type(self._model).__name__} does not embed both text and images, as CLIP and SigLIP do")
        self._tokenizer = checkpoint.load(transformers.AutoTokenizer)
        if set(self._tokenizer("a cat")["input_ids"]) <= set(self._tokenizer.all_special_ids):
            raise ValueError("its tokenizer's files are missing")  # transformers then makes one that knows no word.
        positions = self._model.config.text_config.max_position_embeddings
        # Both SigLIPs were trained on lower case, but SigLIP 2 comes with Gemma's tokenizer, which keeps capitals.
        self._wants_lower_case = self._model.config.model_type.startswith("siglip")
        self._length = min(positions, self._tokenizer.model_max_length)
        check_output(lambda: self._text("a")[0])

    def embed(self, caption: str) -> tuple[Vectors, bool]:
        """Return a caption's vector, and whether the model saw only its start."""
        vectors, is_cut = run(self._text, caption.lower() if self._wants_lower_case else caption)
        return vectors[0], is_cut

    def _text(self, caption: str) -> tuple[Vectors, bool]:
        # SigLIP reads its last position, so it must be padded to the length that it was trained with.
        inputs = self._tokenizer(
            [caption], padding="max_length", truncation=True, max_length=self._length, return_tensors="pt"
        )
        output = self._model.get_text_features(**inputs.to(self._device))
        return to_numpy(output.pooler_output), len(self._tokenizer(caption, verbose=False)["input_ids"]) > self._length
