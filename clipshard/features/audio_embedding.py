"""`audio_embedding`: a vector for each second, from a model of sound."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from clipshard.features.base import ClipView, Value
from clipshard.features.models.base import ModelFeature
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.records.formats.base import Sound
from clipshard.settings.media import MediaSettings

if TYPE_CHECKING:
    from clipshard.features.models.sounds import SoundEncoder


@dataclass(frozen=True, kw_only=True)
class AudioEmbedding(ModelFeature["SoundEncoder"]):
    """[whole seconds, D]."""

    needs_sound = True

    def load(self, checkpoint: Checkpoint, device: str) -> "SoundEncoder":
        from clipshard.features.models import runtime, sounds

        return runtime.once(sounds.SoundEncoder, checkpoint, device)

    def may_give_a_vector_a_second(self, settings: MediaSettings) -> bool:
        return True

    def prepare(self, clip: ClipView) -> Iterable[Sound]:
        """The chunks differ in length, and padding would change what a model hears. So each is a batch of its own."""
        sound = clip.sound()
        assert sound is not None, "a build decodes the sound that a feature needs"
        return self.encoder.chunks(sound, clip.facts.sample_rate)

    def infer(self, batch: Sequence[Sound]) -> Sequence[Any]:
        return list(map(self.encoder.embed, batch))

    def finish(self, clip: ClipView, outputs: Sequence[Any]) -> Sequence[Value]:
        rows = np.concatenate([np.empty((0, self.encoder.width), np.float32), *outputs])
        return [Value(rows[: clip.facts.num_samples // clip.facts.sample_rate], runs_by="time", rate=1.0)]
