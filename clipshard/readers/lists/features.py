"""Computes a spectrogram as an item is read. It is the one feature that is cheap enough to need no build."""

from collections.abc import Callable, Iterable

import numpy as np

from clipshard.features.base import ClipView
from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.formats.base import Sound
from clipshard.records.rows import Row
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.feature_plan import PlannedFeature
from clipshard.steps.plan.feature_values import serialized
from clipshard.steps.plan.recipe import Recipe

KINDS = ("log_mel",)


def parts_of(features: Iterable[PlannedFeature], clip: Clip, sound: Callable[[], Sound | None]) -> tuple[Part, ...]:
    view = ClipView(id=clip.id, row=clip.row, facts=clip.facts, times_us=(), frames=iter, sound=sound, run=iter)
    return tuple(serialized(each, clip, each.feature.compute(view), clip.facts) for each in features)


def feature_fields(recipe: Recipe) -> list[Field]:
    """Return what a build would declare. A second of silence shows that."""
    rate = recipe.settings.sample_rate
    facts = ClipFacts(0, MICROSECONDS, sample_rate=rate, num_samples=rate)
    clip = Clip(Row(0, "", "", ""), 0, 0, facts, recipe.format, "", None)
    parts = parts_of(recipe.features, clip, lambda: np.zeros(rate, np.float32))
    return [field for part in parts for field in part.fields]
