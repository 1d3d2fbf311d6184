"""Turns sound into a vector a second."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import transformers

from clipshard.features.models.checkpoint import Checkpoint
from clipshard.features.models.runtime import Vectors, check_output, run, to_numpy
from clipshard.media.sound.resampling import resample
from clipshard.records.formats.base import Sound

_CHUNK_SECONDS = 30
"""How much a model hears at once, unless its feature extractor has a length of its own."""


class SoundEncoder:
    """A model that pools its input, as AST and CLAP do, hears each second alone.

    One that gives a sequence of states, as wav2vec2 and Whisper's encoder do, hears a chunk of many seconds, and a
    second's vector is the mean of the states that start in it.
    """

    def __init__(self, checkpoint: Checkpoint, model: Any, device: str) -> None:
        self._device, self._dtype = device, model.dtype
        self._forward = getattr(model, "get_audio_features", model)
        if model.config.is_encoder_decoder:
            self._forward = model.get_encoder()
        if self._forward is model and model.main_input_name not in ("input_values", "input_features"):
            raise ValueError(f"{type(model).__name__} is not a model of sound")
        self._extractor = checkpoint.load(transformers.AutoFeatureExtractor)
        self._rate: int = self._extractor.sampling_rate
        self._trial = trial = np.random.default_rng(0).uniform(-0.5, 0.5, 3 * self._rate).astype(np.float32)
        self._chunk_seconds, self._states_a_second = self._measure(trial)
        self.width = check_output(lambda: self._chunk(trial[: self._rate])).shape[1]

    def _measure(self, three_seconds: Sound) -> tuple[int, float]:
        states = self._states(three_seconds)
        if states.ndim == 1:
            return 1, 1
        if padded_seconds := getattr(self._extractor, "chunk_length", None):
            return padded_seconds, len(states) / padded_seconds
        if more := len(states) - len(self._states(three_seconds[: self._rate])):
            return _CHUNK_SECONDS, more / 2
        raise ValueError("it has no pooled output, and its states do not follow the sound's length")

    def chunks(self, sound: Sound, rate: int) -> Iterator[Sound]:
        """Yield what the model hears at once, for as long as that has a whole second."""
        heard, step = resample(sound, rate, self._rate), self._chunk_seconds
        return (heard[first * self._rate :][: step * self._rate] for first in range(0, len(sound) // rate, step))

    def embed(self, chunk: Sound) -> Vectors:
        """Return a vector for each whole second."""
        return run(self._chunk, chunk)

    def trials(self) -> Vectors:
        """Return the vectors of noise, of a rising tone and of silence, a second of each."""
        tone = np.sin(2 * np.pi * 2000 * np.linspace(0, 1, self._rate) ** 2).astype(np.float32) / 4
        sound = np.concatenate([self._trial[: self._rate], tone, tone * 0], dtype=np.float32)
        return np.concatenate(list(map(self._chunk, self.chunks(sound, self._rate))))

    def _chunk(self, sound: Sound) -> Vectors:
        states = np.atleast_2d(self._states(sound))
        second_of = np.arange(len(states)) // self._states_a_second
        return np.stack([states[second_of == second].mean(axis=0) for second in range(len(sound) // self._rate)])

    def _states(self, sound: Sound) -> Vectors:
        """Return [D] for a model that pools, and otherwise [states, D]."""
        inputs = self._extractor(sound, sampling_rate=self._rate, return_tensors="pt")
        output: Any = self._forward(**inputs.to(self._device, self._dtype))
        pooled = next((output[name] for name in ("audio_embeds", "pooler_output") if name in output), None)
        return to_numpy((output.last_hidden_state if pooled is None else pooled)[0])
