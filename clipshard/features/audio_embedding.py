"""`audio_embedding`: a vector for each second, from a model of sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipshard.features.base import ClipView, Value
from clipshard.features.models.base import ModelFeature
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.settings.media import MediaSettings


@dataclass(frozen=True, kw_only=True)
class AudioEmbedding(ModelFeature):
    """[whole seconds, D]."""

    needs_sound = True

    def load(self, checkpoint: Checkpoint, device: str) -> Any:
        from clipshard.features.models import runtime, sounds

        return runtime.once(sounds.SoundEncoder, checkpoint, device, self.precision)

    def may_give_a_vector_a_second(self, settings: MediaSettings) -> bool:
        return True

    def compute(self, clip: ClipView) -> Sequence[Value]:
        """The chunks differ in length, and padding would change what a model hears. So they are not batched."""
        encoder, rate = self.encoder, clip.facts.sample_rate
        vectors = map(encoder.embed, encoder.chunks(clip.sound(), rate))
        rows = np.concatenate([np.empty((0, encoder.width), np.float32), *vectors])
        return [Value(rows[: clip.facts.num_samples // rate], runs_by="time", rate=1.0)]
