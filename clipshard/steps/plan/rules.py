"""The rules that drop clips: `min_seconds`, `drop_duplicates` and `keep`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from clipshard.curation.condition import Condition
from clipshard.curation.duplicates.list_file import DUPLICATE
from clipshard.curation.duplicates.verdicts import Stretch, Unkept
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import BuildError
from clipshard.media.units import MICROSECONDS
from clipshard.steps.plan.clip import Clip

TOO_SHORT, TRANSFORMED_AWAY, NO_SHOT = "min_seconds", "frame_transform", "split_shots"
"""What `dropped_by` is, unless it is DUPLICATE or the clause of `keep` that a clip fails."""

FACT_NAMES = (
    *("seconds", "start_us", "end_us", "clamped", "frames", "height", "width", "frame_rate"),
    *("sample_rate", "num_samples", "has_audio", "source_height", "source_width"),
)
"""What `keep` can name besides scores."""

SLIVER_US = 1000
"""A difference in time this small is a rounding error."""


@dataclass(frozen=True)
class Rules:
    min_seconds: Fraction | None = None
    condition: Condition | None = None
    duplicates_of: SplitPaths | None = None
    lapsed: frozenset[str] = frozenset()
    """The lines of the list of duplicates that don't apply to this build. See `plan/lapsed_verdicts.py`."""

    def __bool__(self) -> bool:
        return bool(self.min_seconds or self.condition or self.duplicates_of)

    @cached_property
    def _unkept(self) -> Unkept | None:
        return Unkept(self.duplicates_of, self.lapsed) if self.duplicates_of else None

    def is_too_short(self, length_us: int) -> bool:
        return self.min_seconds is not None and length_us + SLIVER_US < self.min_seconds * MICROSECONDS

    def verdicts(self, clips: Sequence[Clip], scored: Sequence[bool] | None = None) -> list[str | None]:
        """Return the rule that drops each clip, or None. `keep` is held only against the clips that are `scored`."""
        clauses: Sequence[str | None] = [None] * len(clips)
        if self.condition and clips:
            table = {name: [_number(clip, name) for clip in clips] for name in self.condition.names}
            clauses = self.condition.failed_clauses(table)
        return [
            self._plain_verdict(clip) or (clause if scored is None or scored[at] else None)
            for at, (clip, clause) in enumerate(zip(clips, clauses, strict=True))
        ]

    def _plain_verdict(self, clip: Clip) -> str | None:
        if self.is_too_short(clip.facts.end_us - clip.facts.start_us):
            return TOO_SHORT
        stretch = Stretch(clip.row.video_path, clip.source_version, clip.facts.start_us, clip.facts.end_us)
        return DUPLICATE if self._unkept and self._unkept.has(clip.id, stretch) else None


def _number(clip: Clip, name: str) -> float:
    if name in FACT_NAMES:
        return float(getattr(clip.facts, name))
    if any(field.name == name and not field.is_score for part in clip.parts for field in part.fields):
        raise BuildError(f"keep names {name}, which is an array. A condition can use only features that are a number.")
    return clip.scores.get(name, math.nan)
