"""The published records, and the dropped clips, that a build can take over."""

from collections.abc import Sequence
from dataclasses import dataclass

from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry
from clipshard.features.choose import make_feature
from clipshard.links.address import may_be_reduced
from clipshard.manifest.pieces import RowPieces
from clipshard.records.annotations.item import transform_inputs
from clipshard.records.fields import Field
from clipshard.records.rows import Row
from clipshard.settings.manifest import EMBEDDED
from clipshard.steps.plan.clip import Clip, clip_id
from clipshard.steps.plan.recipe import Recipe, decodes_frames, reads_unstored
from clipshard.steps.plan.upgrade import upgraded


@dataclass(frozen=True)
class Earlier:
    """What a build must know of the build before it, so that no part of a record goes unnoticed."""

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


@dataclass(frozen=True, slots=True)
class Published:
    """An intact record that was made with this build's settings, or a clip that was dropped under them."""

    entry: Entry
    shard_path: str | None
    earlier: Earlier

    def fits(self, row: Row, recipe: Recipe) -> bool:
        """Tell whether the record can serve a row, or a piece of one, with the annotations that it has today."""
        entry, facts = self.entry, self.entry.facts
        if not entry.source_version:  # A row that its columns dropped, of which nothing is known.
            return False
        if recipe.settings.transform_takes_clip and facts.frames:
            told = transform_inputs(row, clip_id(row, entry.segment, entry.segments), facts.start_us, facts.end_us)
            if told != facts.transform_inputs:
                return False
        # Boxes in pixels need the source's full size, and all annotations the frames' times, which format 1 lacks.
        gains_pixel_boxes = row.boxes and row.boxes[0].in_pixels and not self.earlier.had_pixel_boxes
        if gains_pixel_boxes and may_be_reduced(entry.source_version):
            return False
        return not (row.segments or row.boxes) or not facts.frames or bool(facts.frame_times)

    def clip(self, row: Row, recipe: Recipe) -> Clip:
        earlier = self.earlier
        clip = Clip.published(row, self.entry, self.shard_path, recipe.format, earlier.fields, earlier.from_source)
        return upgraded(clip.with_own_annotations(), recipe)


def clips_of(row: Row, published: Sequence[Published], recipe: Recipe) -> list[Clip]:
    """Return a row's published records as its clips, each with its own share of the annotations."""
    pieces, clips = RowPieces(row), []
    for record in published:
        entry = record.entry
        if record.fits(
            piece := pieces.piece(entry.facts.start_us, entry.facts.end_us, entry.segment, entry.segments), recipe
        ):
            clips.append(record.clip(piece, recipe))
    return clips
