"""The rules that drop clips: `min_seconds`, `drop_duplicates` and `keep`."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from clipshard.curation.condition import Clause
from clipshard.curation.duplicates.list_file import DUPLICATE
from clipshard.curation.duplicates.verdicts import Stretch, Unkept
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import BuildError
from clipshard.media.units import MICROSECONDS
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature

TOO_SHORT, NO_SHOT, TOO_FEW_FRAMES = "min_seconds", "split_shots", "frame_counts"
BY_MEDIA_SETTINGS = (NO_SHOT, TOO_FEW_FRAMES, "size_multiple", "frame_transform")
"""A clip's `dropped_by` is one of these, or TOO_SHORT, or DUPLICATE, or the clause of `keep` that it fails."""

FACT_NAMES = (
    *("seconds", "start_us", "end_us", "clamped", "frames", "height", "width", "frame_rate"),
    *("sample_rate", "num_samples", "has_audio", "source_height", "source_width", "source_frame_rate", "upscale"),
)
"""What `keep` can name besides scores."""

SLIVER_US = 1000
"""A difference in time this small is a rounding error."""


@dataclass(frozen=True)
class Rules:
    """Each is held against a clip as soon as its inputs exist: the row, then the decoded clip, then each feature."""

    min_seconds: Fraction | None = None
    clauses: tuple[Clause, ...] = ()
    """Those of `keep`, in the order in which their inputs come to exist."""
    features: Mapping[str, str] = field(default_factory=dict)
    """For each score that they name, the feature that gives it."""
    duplicates_of: SplitPaths | None = None
    lapsed: frozenset[str] = frozenset()
    """The lines of the list of duplicates that don't apply to this build. See `plan/lapsed_verdicts.py`."""

    @classmethod
    def of(
        cls, settings: Settings, clauses: Sequence[Clause], features: Sequence[PlannedFeature], paths: SplitPaths | None
    ) -> "Rules":
        """`features` are in the order in which they are computed."""
        steps = dict.fromkeys(FACT_NAMES, 1) | {name: 2 + at for at, each in enumerate(features) for name in each.names}
        named = {name for clause in clauses for name in clause.names}
        return cls(
            settings.min_seconds,
            tuple(sorted(clauses, key=lambda clause: max(steps.get(name, 0) for name in clause.names))),
            {name: each.name for each in features for name in each.names if name in named},
            paths if settings.drop_duplicates else None,
        )

    @cached_property
    def _unkept(self) -> Unkept | None:
        return Unkept(self.duplicates_of, self.lapsed) if self.duplicates_of else None

    @cached_property
    def _of_columns(self) -> list[Clause]:
        return [each for each in self.clauses if {*FACT_NAMES, *self.features}.isdisjoint(each.names)]

    def is_too_short(self, length_us: int) -> bool:
        return self.min_seconds is not None and length_us + SLIVER_US < self.min_seconds * MICROSECONDS

    def of_row(self, row: Row) -> str | None:
        """Return the clause that drops a row by its columns alone, or None."""
        return next((each.text for each in self._of_columns if not each.holds(row.scores)), None)

    def of_clip(self, clip: Clip) -> str | None:
        """Return the first rule that drops a clip, of those whose inputs exist, or None."""
        facts = clip.facts
        if self.is_too_short(facts.end_us - facts.start_us):
            return TOO_SHORT
        if self._unkept and self._unkept.has(
            clip.id, Stretch(clip.row.video_path, clip.source_version, facts.start_us, facts.end_us)
        ):
            return DUPLICATE
        if not self.clauses:
            return None
        unknown = self.unknown(clip)
        numbers = clip.scores | {name: getattr(facts, name) for name in FACT_NAMES}
        return next(
            (each.text for each in self.clauses if unknown.isdisjoint(each.names) and not each.holds(numbers)), None
        )

    def unknown(self, clip: Clip) -> set[str]:
        """Return the names that can't be tested yet."""
        fields = (each for part in clip.parts for each in part.fields)
        if arrays := [each.name for each in fields if each.name in self.features and not each.is_score]:
            raise BuildError(
                f"keep names {arrays[0]}, which is no score. A condition can use only features that are a number."
            )
        parts, is_decoded = {part.name for part in clip.parts}, clip.facts.frames or clip.facts.sample_rate
        lacking = {name for name, feature in self.features.items() if feature not in parts}
        return lacking if is_decoded else lacking.union(FACT_NAMES)

    def judged(self, clip: Clip) -> Clip:
        """Return the clip, marked if a rule drops it."""
        rule = None if clip.dropped_by else self.of_clip(clip)
        return dataclasses.replace(clip, dropped_by=rule) if rule else clip
