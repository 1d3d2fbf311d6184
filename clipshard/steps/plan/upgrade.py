"""Brings the records of earlier releases up to date as a build reads them, so that gone videos lose nothing.

Their fingerprints covered less. All videos that are still there are decoded again, since MEDIA_REVISION has risen.
"""

import dataclasses
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

import numpy as np

from clipshard.features.caption_match import BLANK, CaptionMatch
from clipshard.features.models.base import ModelFeature
from clipshard.features.optical_flow import OpticalFlow
from clipshard.features.python import Python
from clipshard.records.formats.packed import scaled
from clipshard.settings import MEDIA_REVISION, Settings
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.feature_plan import PlannedFeature, hashed, with_inputs
from clipshard.steps.plan.feature_values import serialized
from clipshard.steps.plan.recipe import Recipe

_LAST_OLD_REVISION = 2
_CLIP_FEATURES = {"frame_format": "none", "sample_offset": Fraction(1, 2), "interpolation": "bicubic", "size": None}
"""The marks of the preset `clip_features`, which cropped until revision 2."""


def media_fingerprints(settings: Settings) -> Iterator[str]:
    """Yield the fingerprint that these settings have in this release, and those that they had in earlier ones."""
    yield from map(settings.media_fingerprint, range(MEDIA_REVISION, 0, -1))
    if _CLIP_FEATURES.items() <= vars(settings).items():
        yield dataclasses.replace(settings, center_crop=True).media_fingerprint(2)


def upgraded(clip: Clip, recipe: Recipe) -> Clip:
    if clip.revision > _LAST_OLD_REVISION:
        return clip
    # A feature whose input the record holds is computed again instead.
    wanted = {each.name: each for each in recipe.features if recipe.needs_source(each) or not clip.media}
    parts = tuple(_upgraded_part(part, wanted[part.name], clip) if part.name in wanted else part for part in clip.parts)
    return _at_packed_size(dataclasses.replace(clip, parts=parts), recipe)


def _upgraded_part(part: Part, planned: PlannedFeature, clip: Clip) -> Part:
    """Make a part current if format 2's release computed it from these same settings."""
    feature, row = planned.feature, clip.row
    kind, options, revision, *rest = planned.description
    inputs = feature.row_inputs(row, clip.id)
    if isinstance(feature, Python):
        revision, inputs = feature.function.found.source_hash, [clip.id, row.label_numbers, row.captions[:1]]
    elif isinstance(feature, CaptionMatch):
        revision, inputs = ModelFeature.revision(feature), row.captions[:1]
    elif isinstance(feature, OpticalFlow):
        revision = ""
    if part.fingerprint != with_inputs(hashed([kind, options, revision, *rest]), inputs):
        return part
    if isinstance(feature, CaptionMatch) and clip.media and len(part.fields) < len(planned.names):
        cosines = np.array([part.scores[part.name], *[BLANK] * len(row.captions[1:])])  # It scored the first alone.
        return serialized(planned, clip, feature.values(cosines), clip.facts)
    return dataclasses.replace(part, fingerprint=planned.fingerprint(clip))


def _at_packed_size(clip: Clip, recipe: Recipe) -> Clip:
    """Return a clip with frames of `size`. Format 2's release packed whatever a transform returned."""
    settings, facts = recipe.settings, clip.facts
    if not (settings.layout == "packed" and clip.media and facts.frames):
        return clip
    if settings.size is None or settings.size == (facts.height, facts.width):
        return clip
    stale = {each.name for each in recipe.features if each.feature.reads_frames}
    return dataclasses.replace(
        clip,
        facts=dataclasses.replace(facts, height=settings.size[0], width=settings.size[1]),
        media=_ScaledMedia(clip, settings.size),
        parts=tuple(part for part in clip.parts if part.name not in stale),
    )


@dataclasses.dataclass(frozen=True)
class _ScaledMedia:
    clip: Clip
    size: tuple[int, int]

    @cached_property
    def length(self) -> int:
        return len(self.load())

    def load(self) -> bytes:
        clip, format, stored = self.clip, self.clip.format, self.clip.stored()
        writer = format.frames.writer(self.size, clip.facts.timestamps, clip.facts.frame_rate)
        for frame in stored.frames():
            writer.append(format.frames.encode(scaled(frame, self.size)))
        return format.media(writer, stored.sound(), clip.facts.sample_rate)
