"""Gives a row its subtitles, and matches the row's published records with its annotations."""

import dataclasses
from collections.abc import Sequence

from clipshard.errors import DatasetError, VideoError
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.records.annotations.fields import SUBTITLES
from clipshard.records.rows import Row, Subtitle
from clipshard.settings.manifest import EMBEDDED
from clipshard.steps.plan.blobs import PublishedBlob
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.published import Published, clips_of
from clipshard.steps.plan.recipe import Recipe


def annotated(
    row: Row, published: Sequence[Published], subtitles: VideoSubtitles, version: str | None, recipe: Recipe
) -> tuple[Row, list[Clip], VideoError | None]:
    """Also return why the video could not be opened for its subtitles. `version` is None if it is gone.

    A record whose video is gone or has changed may have to be kept. It then keeps the subtitles that it has, unless
    they come from a file that can still be read.
    """
    source, error = recipe.settings.subtitles, None
    if not source or (recipe.rules.of_row(row) and version is not None):
        return row, clips_of(row, published, recipe), None
    is_embedded = source == EMBEDDED
    if version is not None:
        try:
            row = subtitles.added_to(row)
        except VideoError as caught:
            error = caught
    elif not is_embedded and (read := subtitles.added_to(row)).subtitles:
        row = read
    records = clips_of(row, published, recipe)
    if records and (is_embedded or (version is None and not row.subtitles)):
        may_keep = not is_embedded or published[0].earlier.has_same_track
        own = (
            clip if clip.source_version == version and not error else _with_own_subtitles(clip) if may_keep else None
            for clip in records
        )
        records = list(filter(None, own))
    return row, records, error


def _with_own_subtitles(clip: Clip) -> Clip | None:
    """Return a published clip with the subtitles of its record, or None if that is damaged."""
    if not isinstance(clip.media, PublishedBlob):
        return clip
    try:
        stored = clip.format.read(clip.media.record.load(), clip.facts, clip.id, lazily=True).value(SUBTITLES)
    except DatasetError:
        return None
    subtitles = tuple(
        Subtitle(start_us=int(start), end_us=int(end), text=text)
        for start, end, text in zip(stored["start_us"], stored["end_us"], stored["text"], strict=True)
    )
    return dataclasses.replace(clip, row=dataclasses.replace(clip.row, subtitles=subtitles))
