"""What a build must know of the build before it, so that no part of a record goes unnoticed."""

from dataclasses import dataclass

from clipshard.dataset.description import Description
from clipshard.features.choose import make_feature
from clipshard.records.fields import Field
from clipshard.settings.manifest import EMBEDDED
from clipshard.steps.plan.recipe import Recipe, decodes_frames, reads_unstored


@dataclass(frozen=True)
class Earlier:
    fields: list[Field]
    from_source: tuple[str, ...]
    """The parts that were made from what the records leave out, so that only the video can give them again."""
    has_same_track: bool
    """Whether the records' subtitles are those of the embedded track that this build asks for."""
    had_pixel_boxes: bool

    @classmethod
    def of(cls, description: Description, recipe: Recipe) -> "Earlier":
        before, format, now = description.settings, description.record_format, recipe.settings
        parts = {field.part for field in description.fields if field.part}
        features = [make_feature(entry) for entry in before["features"]]
        if "quality" in parts - {feature.name for feature in features}:  # `keep` added it.
            features.append(make_feature({"kind": "quality"}))
        had_frames = decodes_frames(before, format, features)
        names = {each.name for each in features if reads_unstored(each, format, had_frames, before["decode_audio"])}
        was_embedded = before["subtitles"] == EMBEDDED
        if was_embedded and now.subtitles != EMBEDDED:
            names.add("subtitles")
        has_same_track = was_embedded and before["subtitle_track"] == now.subtitle_track
        return cls(description.fields, tuple(sorted(names)), has_same_track, before["box_units"] == "pixels")
