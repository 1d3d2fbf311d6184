"""The `quality` feature: scores that tell black, frozen, blurred and silent clips from good ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clipshard.features.base import ClipView, Feature, Value
from clipshard.features.options import option
from clipshard.settings.field import switch


@dataclass(frozen=True, kw_only=True)
class Quality(Feature):
    """The scores `black`, `frozen`, `bars`, `motion` and `sharpness` of the frames, and `silent` and `loudness`."""

    extra: bool = option(switch, False, decides_values=False)
    """Whether it gives `colour_bars` and `local_change` too. The fingerprint has that in `revision`."""

    has_one_shape = True

    def revision(self) -> str:
        return "1" + "+1" * self.extra  # Raise these when a change to the measures moves a score.

    def field_names(self, has_frames: bool, has_sound: bool) -> tuple[str, ...]:
        from clipshard.curation.measures import EXTRA_SCORES, PICTURE_SCORES, SOUND_SCORES

        return (PICTURE_SCORES + EXTRA_SCORES * self.extra if has_frames else ()) + (SOUND_SCORES if has_sound else ())

    def compute(self, clip: ClipView) -> Sequence[Value]:
        from clipshard.curation.measures import picture_scores, sound_scores, steps_to_measure

        scores: dict[str, float] = {}
        if steps := steps_to_measure(clip.times_us):
            scores |= picture_scores(clip.frames(steps), [clip.times_us[step] for step in steps], clip.facts.end_us)
        if (sound := clip.sound()) is not None:
            scores |= sound_scores(sound, clip.facts.sample_rate)
        return [Value(np.float32(scores[name]), name=name) for name in self.field_names(bool(steps), sound is not None)]
