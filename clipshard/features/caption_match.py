"""`caption_match`: how well a clip's captions describe its frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Reason, VideoError
from clipshard.features.base import ClipView, Value
from clipshard.features.models.base import FrameModelFeature
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.notes import Note
from clipshard.records.rows import Row

_REVISION = 2
BLANK = -1.0
"""The cosine of a caption that is blank or was not scored, which is the lowest there is."""


@dataclass(frozen=True, kw_only=True)
class CaptionMatch(FrameModelFeature):
    """The cosine of each caption and the mean frame embedding, by a CLIP or SigLIP model. The best is the score."""

    def load(self, checkpoint: Checkpoint, device: str) -> Any:
        _text_encoder(checkpoint, device, self.precision)
        return super().load(checkpoint, device)

    def revision(self) -> str:
        return f"{super().revision()} {_REVISION}"

    def row_inputs(self, row: Row, clip_id: str) -> object:
        return row.captions

    def field_names(self, has_frames: bool, has_sound: bool) -> tuple[str, ...]:
        """A `key` is the place of one value, which is then the score."""
        return (self.name,) if self.key else (self.name, f"{self.name}_each")

    def prepare(self, clip: ClipView) -> Iterable[Any]:
        if not any(map(str.strip, clip.row.captions)):
            raise VideoError(Reason.FEATURE_FAILED, f"{self.name} needs a caption, and this clip has none.")
        return super().prepare(clip)

    def finish(self, clip: ClipView, outputs: Sequence[Any]) -> Sequence[Value]:
        captions, texts = clip.row.captions, _text_encoder(self._checkpoint, self.device, self.precision)
        picture = self.vectors(clip, outputs).mean(axis=0, dtype=np.float64)
        cosines, is_any_cut = np.full(len(captions), BLANK), False
        for number, caption in enumerate(captions):
            if caption.strip():
                text, is_cut = texts.embed(caption)
                cosines[number] = text @ picture / (np.linalg.norm(text) * np.linalg.norm(picture))
                is_any_cut |= is_cut
        return self.values(cosines, (Note.LONG_CAPTION,) if is_any_cut else ())

    def values(self, cosines: NDArray[np.float64], notes: tuple[Note, ...] = ()) -> Sequence[Value]:
        score = Value(cosines.max(), notes=notes)
        return [score, *(Value(cosines, name=name, shape=(None,)) for name in self.field_names(True, False)[1:])]


def _text_encoder(checkpoint: Checkpoint | None, device: str, precision: str) -> Any:
    from clipshard.features.models import images, runtime

    return runtime.once(images.TextEncoder, checkpoint, device, precision)
