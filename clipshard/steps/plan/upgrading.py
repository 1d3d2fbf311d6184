"""Takes over the records of earlier releases, whose fingerprints covered less, so that gone videos lose nothing.

All videos that are still there are decoded again, since MEDIA_REVISION has risen.
"""

import dataclasses
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

from clipshard.records.formats.packed import scaled
from clipshard.settings import MEDIA_REVISION, Settings
from clipshard.steps.plan.blobs import load_all
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.recipe import Recipe

_CLIP_FEATURES = {"frame_format": "none", "sample_offset": Fraction(1, 2), "interpolation": "bicubic", "size": None}
"""The marks of the preset `clip_features`, which cropped until revision 2."""


def media_fingerprints(settings: Settings) -> Iterator[str]:
    """Yield the fingerprint that these settings have in this release, and those that they had in earlier ones."""
    yield from map(settings.media_fingerprint, range(MEDIA_REVISION, 0, -1))
    if _CLIP_FEATURES.items() <= vars(settings).items():
        yield dataclasses.replace(settings, center_crop=True).media_fingerprint(2)


def with_released_parts(clip: Clip, recipe: Recipe) -> Clip:
    """Return a gone video's clip, in which the features that format 2's release computed from these same settings
    count as current, unless the record holds all that it takes to compute them again."""
    wanted = {each.name: each for each in recipe.features if recipe.needs_source(each) or not clip.media}
    parts: list[Part] = []
    scores: dict[str, float] = {}
    for part in clip.parts:
        each = wanted.get(part.name)
        if not each or each.is_forced or part.fingerprint != each.released_fingerprint(clip):
            parts.append(part)
        elif clip.media and {field.name for field in part.fields} != set(each.names):  # It gives more values today.
            scores |= part.scores
        else:
            parts.append(dataclasses.replace(part, fingerprint=each.fingerprint(clip)))
    from_source = tuple(name for name in clip.from_source if name not in scores)
    return dataclasses.replace(clip, parts=tuple(parts), released_scores=tuple(scores.items()), from_source=from_source)


def at_packed_size(clip: Clip, recipe: Recipe) -> Clip:
    """Return a gone video's clip with frames of `size`. Format 2's release packed whatever a transform returned."""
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
        clip, format = self.clip, self.clip.format
        assert clip.media
        stored = format.read_lazily(load_all([clip.media])[0], clip.facts, f"The clip {clip.id!r}")
        writer = format.frames.writer(self.size, clip.facts.timestamps, clip.facts.frame_rate)
        for frame in stored.frames():
            writer.append(format.frames.encode(scaled(frame, self.size)))
        return format.media(writer, stored.sound(), clip.facts.sample_rate)
