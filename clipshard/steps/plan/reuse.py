"""Decides what becomes of a row's published records. The build, `--estimate` and the accounting all go by this.

A record belongs to a row if their times are the same, whatever has become of the row's id, labels and place.

    the row's columns fail `keep`   it is dropped as a whole, and nothing of it is decoded
    the video can't be had          its records are kept as they are, and marked `vanished`
    its records are current         they are kept: the same file, the same settings, the same MEDIA_REVISION
    only some of them are           those are kept, and the rest of the row is decoded
    its records are out of date     the row is decoded, and they travel along as its `fallback`
    it has none                     the row is decoded

A kept record keeps those of its parts that are current, and the features that it then lacks are computed.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.notes import Note
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import Row
from clipshard.settings import MEDIA_REVISION
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import current_parts
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.requests import RowRequest
from clipshard.steps.plan.rules import BY_MEDIA_SETTINGS, SLIVER_US
from clipshard.steps.plan.trimmed import is_far_longer


@dataclass(frozen=True, slots=True)
class SourceState:
    version: str | None
    """None if the video is gone, or was not looked for."""
    fault: VideoError | None = None
    end_us: Callable[[], int | None] = lambda: None
    """Finds where the video ends, which takes opening it."""


@dataclass(frozen=True, slots=True)
class Decision:
    """It accounts for each of a row's clips once."""

    kept: Sequence[Clip] = ()
    """The clips that need no decoding, dropped ones included. Each says what it has `given_up`, and if it `is_lost`."""
    to_decode: RowRequest | None = None
    failures: Sequence[Failure] = ()

    def is_done(self, recipe: Recipe) -> bool:
        """Tell whether all that is left is to write the kept clips."""
        return not (self.to_decode or self.failures) and all(c.dropped_by or not recipe.lacking(c) for c in self.kept)


def decide(
    row: Row, published: Sequence[Clip], source: SourceState, recipe: Recipe, made_from: Iterable[str] = ()
) -> Decision:
    """`published` are the row's records that were made with this build's settings, and its dropped clips.

    `made_from` has the versions of the file from which all its records were made, with whatever settings.
    """
    version = source.version
    if row.problem is not None:
        return Decision(failures=list(RowRequest(row).failures(VideoError(Reason.BAD_ROW, row.problem), version)))
    # Whether a record of a changed video could be made again shows only in decoding that.
    if (rule := recipe.rules.of_row(row)) and {*made_from, *(c.source_version for c in published if c.media)} <= {
        version
    }:
        facts = ClipFacts(row.start_us, row.end_us or row.start_us)
        bare = replace(row, segments=(), boxes=(), subtitles=())
        return Decision([Clip(bare, 0, 0, facts, recipe.format, "", None, dropped_by=rule, is_dropped_row=True)])
    if source.fault:
        return _without_video(row, published, source.fault, recipe)
    if not _are_current(row, published, source, recipe):
        return Decision(to_decode=RowRequest(row, fallback=tuple(published)))
    clips = [_judged(_brought_along(clip, recipe), recipe, has_video=True) for clip in published]
    kept = [clip for clip in clips if clip.dropped_by or (clip.media and not _needs_source(clip, recipe))]
    segments = published[0].segments
    if len(kept) == (segments or 1):
        return Decision(kept)
    done = frozenset(clip.segment for clip in kept)
    with_parts = {clip.segment: clip for clip in clips if clip.media and clip.segment not in done}
    return Decision(kept, RowRequest(row, segments, done, with_parts))


def _without_video(row: Row, published: Sequence[Clip], fault: VideoError, recipe: Recipe) -> Decision:
    """Keep a row's records, and fail those of its clips that have none."""
    kept = []
    for clip in (_judged(_brought_along(each, recipe), recipe, has_video=False) for each in published):
        if clip.media or clip.dropped_by:
            given_up = tuple(name for name in clip.from_source if all(part.name != name for part in clip.parts))
            kept.append(replace(clip, vanished=True, given_up=given_up))
    left = RowRequest(row, published[0].segments if kept else 0, frozenset(clip.segment for clip in kept))
    return Decision(kept, failures=list(left.failures(fault, None)))


def _are_current(row: Row, published: Sequence[Clip], source: SourceState, recipe: Recipe) -> bool:
    """Tell whether a row has records, and their frames and sound are what this build would make."""
    for clip in published:
        lacks_frames = recipe.decodes_frames and clip.facts.sample_rate and not clip.facts.frames
        is_of_this_file = clip.source_version == source.version and clip.revision == MEDIA_REVISION
        if not is_of_this_file or lacks_frames or is_far_longer(row, clip.facts.uncut_end_us):
            return False
    return bool(published) and not recipe.forces_media and not _ends_elsewhere(row, published, source.end_us, recipe)


def _ends_elsewhere(row: Row, records: Sequence[Clip], video_end: Callable[[], int | None], recipe: Recipe) -> bool:
    """Sound that outlasts the picture lengthens a video, so a feature that brings sound in or out can move its end."""
    settings, decoded = recipe.settings, [clip.facts for clip in records if clip.facts.frames]
    loses_sound = not settings.decode_audio and any(facts.has_audio for facts in decoded)
    gains_sound = settings.decode_audio and settings.cuts_rows and any(not facts.sample_rate for facts in decoded)
    if not (loses_sound or gains_sound):  # A row that is not cut is decoded whole when it gains sound.
        return False
    if (end := video_end()) is None:
        return loses_sound
    return abs(min(row.end_us or end, end) - max(clip.facts.uncut_end_us for clip in records)) > SLIVER_US


def _brought_along(clip: Clip, recipe: Recipe) -> Clip:
    """Take off the parts that are out of date, and the facts of what was decoded only for a feature that has gone."""
    facts = clip.facts
    if facts.frames and not recipe.decodes_frames:
        clip = replace(clip, facts=facts.of_sound_alone())
    elif facts.frames and facts.sample_rate and not recipe.settings.decode_audio:
        notes = tuple(note for note in facts.notes if note != Note.CANCELLED_SOUND)
        facts = replace(facts, sample_rate=0, num_samples=0, has_audio=False, audio_channels=1, notes=notes)
        clip = replace(clip, facts=facts)
    return replace(clip, parts=current_parts(clip, recipe.features)) if clip.parts else clip


def _judged(clip: Clip, recipe: Recipe, has_video: bool) -> Clip:
    """Hold today's rules against a clip, whether or not an earlier build dropped it."""
    if clip.dropped_by in BY_MEDIA_SETTINGS:
        return clip
    # Sound can lengthen a clip, and so change its facts and scores. It is judged when it has been decoded again.
    will_change = has_video and (clip.facts.frames or clip.facts.sample_rate) and _lacks_sound(clip, recipe)
    rule = None if will_change else recipe.rules.of_clip(clip)
    return clip if rule == clip.dropped_by else replace(clip, dropped_by=rule)


def _needs_source(clip: Clip, recipe: Recipe) -> bool:
    lacks_feature = recipe.computes_while_decoding and any(map(recipe.needs_source, recipe.lacking(clip)))
    return lacks_feature or _lacks_sound(clip, recipe)


def _lacks_sound(clip: Clip, recipe: Recipe) -> bool:
    """Sound that is not stored is no part of the media's fingerprint, so a record may have been made without it."""
    settings, facts = recipe.settings, clip.facts
    would_fail = settings.missing_audio == "fail" and not facts.has_audio
    return settings.decode_audio and (facts.sample_rate != settings.sample_rate or would_fail)
