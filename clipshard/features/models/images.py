"""Turns frames, and captions, into vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image
import transformers

from clipshard.features.models.base import frames_in_a_batch
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.features.models.runtime import Vectors, check_output, run, to_numpy
from clipshard.records.formats.base import Image


class ImageEncoder:
    """A model's rounding depends on its batch's size, and a frame's vector must not. So batches are filled up."""

    def __init__(self, checkpoint: Checkpoint, model: Any, device: str) -> None:
        self._model, self._device = model, device
        if not (hasattr(self._model, "get_image_features") or self._model.main_input_name == "pixel_values"):
            raise ValueError(f"{type(self._model).__name__} is not a model of images")
        self._processor = checkpoint.load(transformers.AutoImageProcessor)
        self._trial = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
        check_output(lambda: self._batch([self._trial]))

    def embed(self, frames: Sequence[Image]) -> Vectors:
        """Return a vector for each of up to `frames_in_a_batch` frames."""
        return run(self._embed, list(frames))

    def trials(self) -> Vectors:
        """Return the vectors of noise, of soft shapes and of a black picture."""
        soft = PIL.Image.fromarray(self._trial[:8, :8]).resize((224, 224), PIL.Image.Resampling.BICUBIC)
        return np.concatenate([self._batch([each]) for each in (self._trial, np.array(soft), self._trial * 0)])

    def _embed(self, frames: list[Image]) -> Vectors:
        if not self._takes_batches:
            return np.concatenate([self._batch([frame]) for frame in frames])
        return self._batch(frames + frames[-1:] * (frames_in_a_batch(self._device) - len(frames)))[: len(frames)]

    @cached_property
    def _takes_batches(self) -> bool:
        """Tell whether pictures of any shape give one size of input, and equal pictures equal bits in every place."""
        wide, tall = (self._inputs([picture])["pixel_values"] for picture in (self._trial[:96], self._trial[:, :96]))
        if wide.shape != tall.shape:
            return False
        vectors = self._batch([self._trial] * frames_in_a_batch(self._device))
        return bool((vectors == vectors[0]).all())

    def _inputs(self, frames: list[Image]) -> Any:
        # With arrays, the processor would guess which axis has the colours.
        return self._processor(images=[PIL.Image.fromarray(frame) for frame in frames], return_tensors="pt")

    def _batch(self, frames: list[Image]) -> Vectors:
        inputs = self._inputs(frames).to(self._device, self._model.dtype)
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
    def __init__(self, checkpoint: Checkpoint, model: Any, device: str) -> None:
        self._model, self._device = model, device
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

    def trials(self) -> Vectors:
        return np.concatenate([self._text(text)[0] for text in ("a cat", "two people dance in a street at night")])

    def _text(self, caption: str) -> tuple[Vectors, bool]:
        # SigLIP reads its last position, so it must be padded to the length that it was trained with.
        inputs = self._tokenizer(
            [caption], padding="max_length", truncation=True, max_length=self._length, return_tensors="pt"
        )
        output = self._model.get_text_features(**inputs.to(self._device))
        return to_numpy(output.pooler_output), len(self._tokenizer(caption, verbose=False)["input_ids"]) > self._length
