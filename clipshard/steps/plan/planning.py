"""Decides for one video which published records still hold, and what is left to decode.

Planning sees a video's rows beside the records that the published split has from it. A record belongs to a row if
their times are the same, whatever has become of the row's id, labels and place in the list. For each row:

    the video can't be found        its records are kept as they are, and marked `vanished`
    its records are current         they are reused: the same file, the same settings, the same MEDIA_REVISION
    only some of them are           those are reused, and the rest of the row is decoded
    its records are out of date     the row is decoded, and they travel along as its `fallback`
    it has none                     the row is decoded

Planning is not what keeps a record from being lost. That is `publish/accounting.py`, which sees every outcome.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.links.address import is_link
from clipshard.links.locations import under
from clipshard.manifest.locate import find
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.notes import Note
from clipshard.records.annotations.item import transform_inputs
from clipshard.records.rows import Row
from clipshard.settings import MEDIA_REVISION
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.annotating import annotated
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.cutting import into_batches
from clipshard.steps.plan.feature_plan import current_parts
from clipshard.steps.plan.probe import Times, known_end, run_whole
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.requests import Batch, RowRequest, VideoRequest
from clipshard.steps.plan.reuse import Published
from clipshard.steps.plan.rules import NO_SHOT, SLIVER_US, TRANSFORMED_AWAY
from clipshard.steps.plan.trimmed import is_far_longer
from clipshard.steps.plan.upgrading import at_packed_size, with_released_parts
from clipshard.steps.plan.workspace import Workspace

Planned = Batch | VideoRequest | Clip | Failure


@dataclass(frozen=True)
class ListedVideo:
    """The rows that name one location, and the published records from its path."""

    location: str = field(repr=False)
    rows: list[Row]
    records: Mapping[Times, Mapping[str, list[Published]]]
    """By their row's times, then by their row's id."""
    shares_path: bool
    """Links that differ only in their secrets share a path, so a record may be another link's."""

    def records_of(self, row: Row) -> list[Published]:
        by_id = self.records.get((row.start_us, row.end_us), {})
        return by_id.get(row.id) or next(iter(by_id.values()), [])


def listed_videos(items: Iterable[Row | Published]) -> list[ListedVideo]:
    """Sort out the rows and the records that have one path."""
    rows: dict[str, list[Row]] = {}
    bad_rows: list[Row] = []
    records: dict[Times, dict[str, list[Published]]] = {}
    for item in items:
        if isinstance(item, Row):
            (rows.setdefault(item.location, []) if item.problem is None else bad_rows).append(item)
        else:
            entry = item.entry
            records.setdefault((entry.row_start_us, entry.row_end_us), {}).setdefault(entry.row_id, []).append(item)
    videos = [ListedVideo(location, group, records, len(rows) > 1) for location, group in rows.items()]
    if bad_rows:  # They have no location, and yet it matters whether their records' video is still there.
        first = bad_rows[0]
        videos.append(ListedVideo(next(iter(rows), under(first.root)(first.video_path)), bad_rows, records, False))
    return videos


def plan_video(video: ListedVideo, workspace: Workspace, pool: Pool) -> Iterator[Planned]:
    """Account for each of a video's rows."""
    recipe, settings = workspace.recipe, workspace.settings
    location, version, absence = video.location, None, None
    if video.records or any(row.problem is None for row in video.rows):
        try:
            location, version = find(location, settings)
        except VideoError as error:
            absence = error
    requests = []
    subtitles = VideoSubtitles(location, version, settings, partial(run_whole, pool))
    video_end = cache(partial(known_end, location, recipe.decodes_frames, pool))
    for listed in video.rows:
        found = annotated(listed, video.records_of(listed), subtitles, version, recipe)
        row, records = found.row, found.records
        if row.problem is not None:
            yield from RowRequest(row).failures(VideoError(Reason.BAD_ROW, row.problem), version)
        elif fault := absence or found.error:
            yield from without_video(row, [] if video.shares_path else records, fault, recipe)
        else:
            assert version is not None
            is_current = are_current(records, version, recipe) and not _ends_elsewhere(row, records, video_end, recipe)
            reused, left = reuse(row, records, recipe) if is_current else ([], RowRequest(row))
            if not (is_current or video.shares_path):
                left = RowRequest(row, fallback=tuple(records))
            yield from reused
            requests += [left] if left else []
    if not requests:
        return
    assert version is not None
    request = VideoRequest(location, version, tuple(requests))
    # One download serves all the clips of a link, and a row falls back on its records as a whole.
    if is_link(location) or any(left.fallback for left in requests):
        yield request
    else:
        yield from into_batches(request, workspace, pool)


def are_current(records: Sequence[Clip], version: str, recipe: Recipe) -> bool:
    """Tell whether a row has records, and their frames and sound are what this build would make."""

    def is_current(clip: Clip) -> bool:
        lacks_frames = recipe.decodes_frames and clip.facts.sample_rate and not clip.facts.frames
        is_of_this_file = (clip.source_version, clip.revision) == (version, MEDIA_REVISION)
        is_untrimmed = is_far_longer(clip.row, clip.facts.end_us)
        return is_of_this_file and not (lacks_frames or is_untrimmed) and _fits_row(clip, recipe)

    return bool(records) and not recipe.forces_media and all(map(is_current, records))


def _fits_row(clip: Clip, recipe: Recipe) -> bool:
    """Tell whether `frame_transform` would be told the same of the clip as when it made these frames."""
    facts = clip.facts
    if not (recipe.settings.transform_takes_clip and facts.frames):
        return True
    return facts.transform_inputs == transform_inputs(clip.row, clip.id, facts.start_us, facts.end_us)


def _ends_elsewhere(row: Row, records: Sequence[Clip], video_end: Callable[[], int | None], recipe: Recipe) -> bool:
    """Sound that outlasts the picture lengthens a video, so a feature that brings sound in or out can move its end."""
    settings, decoded = recipe.settings, [clip.facts for clip in records if clip.facts.frames]
    loses_sound = not settings.decode_audio and any(facts.has_audio for facts in decoded)
    gains_sound = settings.decode_audio and settings.cuts_rows and any(not facts.sample_rate for facts in decoded)
    if not (loses_sound or gains_sound):  # A row that is not cut is decoded whole when it gains sound.
        return False
    if (end := video_end()) is None:
        return loses_sound
    return abs(min(row.end_us or end, end) - max(clip.facts.end_us for clip in records)) > SLIVER_US


def reuse(row: Row, records: Sequence[Clip], recipe: Recipe) -> tuple[list[Clip], RowRequest | None]:
    """Return those of a row's current records that need no decoding, and what is left to do for it."""
    clips = _judged_again(records, recipe)
    reused = [clip for clip in clips if clip.dropped_by or (clip.media and not _needs_source(clip, recipe))]
    segments, done = records[0].segments, frozenset(clip.segment for clip in reused)
    if len(done) == (segments or 1):
        return reused, None
    published = {clip.segment: clip for clip in clips if clip.media and clip.segment not in done}
    return reused, RowRequest(row, segments, done, published)


def _needs_source(clip: Clip, recipe: Recipe) -> bool:
    there = {part.name for part in clip.parts}
    lacks_feature = any(each.name not in there and recipe.needs_source(each) for each in recipe.features)
    return lacks_feature or _lacks_sound(clip, recipe)


def _lacks_sound(clip: Clip, recipe: Recipe) -> bool:
    """Sound that is not stored is no part of the media's fingerprint, so a record may have been made without it."""
    settings, facts = recipe.settings, clip.facts
    would_fail = settings.missing_audio == "fail" and not facts.has_audio
    return settings.decode_audio and (facts.sample_rate != settings.sample_rate or would_fail)


def _without_sound(clip: Clip) -> Clip:
    """Return a clip whose sound was decoded only for a feature, as a build without that feature would make it."""
    notes = tuple(note for note in clip.facts.notes if note != Note.CANCELLED_SOUND)
    facts = dataclasses.replace(clip.facts, sample_rate=0, num_samples=0, has_audio=False, notes=notes)
    return dataclasses.replace(clip, facts=facts)


def _judged_again(clips: Sequence[Clip], recipe: Recipe) -> list[Clip]:
    """Take off the parts that are out of date, and hold the rules against the clips that were dropped before."""
    if not recipe.decodes_frames:  # They were decoded for a feature that has been removed since.
        clips = [dataclasses.replace(c, facts=c.facts.of_sound_alone()) if c.facts.frames else c for c in clips]
    clips = [dataclasses.replace(c, parts=current_parts(c, recipe.features)) if c.parts else c for c in clips]
    if not recipe.settings.decode_audio:
        clips = [_without_sound(clip) if clip.facts.sample_rate and clip.facts.frames else clip for clip in clips]
    open_cases = [clip for clip in clips if clip.dropped_by not in (None, NO_SHOT, TRANSFORMED_AWAY)]
    if not open_cases:
        return clips
    named = set(recipe.rules.condition.names if recipe.rules.condition else ())
    needed = {each.name for each in recipe.features if named.intersection(each.names)}
    scored = [
        bool(clip.facts.frames or clip.facts.sample_rate)
        and needed <= {part.name for part in clip.parts}
        and not _lacks_sound(clip, recipe)
        for clip in open_cases
    ]
    verdicts = dict(zip((clip.segment for clip in open_cases), recipe.rules.verdicts(open_cases, scored), strict=True))
    return [dataclasses.replace(c, dropped_by=verdicts[c.segment]) if c.segment in verdicts else c for c in clips]


def without_video(row: Row, records: Sequence[Clip], error: VideoError, recipe: Recipe) -> Iterator[Clip | Failure]:
    """Keep a row's published records, and fail those of its clips that have none."""
    usable = [at_packed_size(with_released_parts(clip, recipe), recipe) for clip in records if _fits_row(clip, recipe)]
    kept = [clip for clip in _judged_again(usable, recipe) if clip.media or clip.dropped_by]
    yield from (dataclasses.replace(clip, vanished=True) for clip in kept)
    segments = records[0].segments if kept else 0
    yield from RowRequest(row, segments, frozenset(clip.segment for clip in kept)).failures(error, None)
