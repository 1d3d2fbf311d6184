"""`image_embedding`: a vector for each frame, from a model of images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.features.base import ClipView, Value
from clipshard.features.models.base import FrameModelFeature
from clipshard.settings.media import MediaSettings


@dataclass(frozen=True, kw_only=True)
class ImageEmbedding(FrameModelFeature):
    """[frames, D]: the projected feature of a CLIP or SigLIP model, and otherwise the pooled output."""

    def may_give_a_vector_a_second(self, settings: MediaSettings) -> bool:
        return settings.fps == 1 and not settings.num_frames

    def finish(self, clip: ClipView, outputs: Sequence[Any]) -> Sequence[Value]:
        return [Value(self.vectors(clip, outputs), runs_by="frame")]
