"""What a build must know of the build before it, so that no part of a record goes unnoticed."""

import dataclasses
from dataclasses import dataclass

from clipshard.dataset.description import Description
from clipshard.features.base import Feature
from clipshard.features.choose import make_feature
from clipshard.plan.clip import Clip, Part
from clipshard.plan.recipe import Recipe
from clipshard.records.fields import Field
from clipshard.settings.manifest import EMBEDDED


@dataclass(frozen=True)
class Earlier:
    fields: list[Field]
    from_source: tuple[str, ...]
    """The parts that were made from what the records leave out, so that only the video can give them again."""
    has_same_track: bool
    """Whether the records' subtitles are those of the embedded track that this build asks for."""

    @classmethod
    def of(cls, description: Description, recipe: Recipe) -> "Earlier":
        before, format, now = description.settings, description.record_format, recipe.settings
        parts = {field.part for field in description.fields if field.part}
        features = [make_feature(entry) for entry in before.get("features", ())]
        if "quality" in parts - {feature.name for feature in features}:  # `keep` added it.
            features.append(make_feature({"kind": "quality"}))

        def needed_source(feature: Feature) -> bool:
            has_frames = any(each.needs_frames for each in features) or before.get("frame_transform")
            lacks_frames = not format.stores_frames and (has_frames or not before["decode_audio"])
            lacks_sound = before["decode_audio"] and not format.stores_sound
            return bool((feature.reads_frames and lacks_frames) or (feature.reads_sound and lacks_sound))

        names = {feature.name for feature in features if needed_source(feature)}
        was_embedded = before.get("subtitles") == EMBEDDED
        if was_embedded and now.subtitles != EMBEDDED:
            names.add("subtitles")
        has_same_track = was_embedded and before.get("subtitle_track") == now.subtitle_track
        return cls(description.fields, tuple(sorted(names)), has_same_track)


def with_released_parts(clip: Clip, recipe: Recipe) -> Clip:
    """Return a published clip whose features, where only the video could give them again, have today's fingerprints.

    That is for the parts which format 2's release computed from these same settings, whose fingerprints covered less.
    """
    planned = {each.name: each for each in recipe.features if recipe.needs_source(each)}

    def carried(part: Part) -> Part:
        if (each := planned.get(part.name)) and part.fingerprint == each.released_fingerprint(clip):
            return dataclasses.replace(part, fingerprint=each.fingerprint(clip))
        return part

    return dataclasses.replace(clip, parts=tuple(map(carried, clip.parts))) if planned else clip
