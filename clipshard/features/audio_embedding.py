"""`audio_embedding`: a vector for each second, from a model of sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clipshard.features.base import ClipView, Value
from clipshard.features.models.base import ModelFeature
from clipshard.features.models.checkpoint import Checkpoint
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

    def compute(self, clip: ClipView) -> Sequence[Value]:
        sound = clip.sound()
        assert sound is not None, "a build decodes the sound that a feature needs"
        return [Value(self.encoder.embed(sound, clip.facts.sample_rate), runs_by="time", rate=1.0)]
