"""Computes the features that a clip lacks, and stages each as a part of its record."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from clipshard.dataset.failures import Failure
from clipshard.dataset.labels import may_have_several
from clipshard.errors import BuildError, Reason, VideoError
from clipshard.features.base import ClipView
from clipshard.records.annotations.fields import BOXES, declared_fields
from clipshard.records.facts import pack_times
from clipshard.records.formats.base import Image, Sound
from clipshard.records.record_format import Contents
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.feature_values import PartFacts, compute_part
from clipshard.steps.extract.staging import find_staged, stage, staged_path
from clipshard.steps.plan.blobs import Blob, StagedBlob, load_all
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.feature_plan import PlannedFeature, current_parts
from clipshard.steps.plan.probe import run_whole
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.workspace import Workspace


def add_features(clip: Clip, workspace: Workspace, pool: Pool) -> Clip | Failure:
    """Return the clip with a current part for each of the build's features, or the reason why it can't have one."""
    try:
        clip = with_staged_parts(clip, workspace)
        if lacking := _lacking(clip, workspace):
            view = _view(clip, workspace.recipe, pool)
            clip = _with_parts(clip, [_computed(planned, clip, view, workspace) for planned in lacking])
        if any(part.computed for part in clip.parts):
            _check_size(clip, workspace.settings.max_record_mb)
    except VideoError as error:
        return clip.failure(error)
    finally:
        if clip.raw:
            clip.raw.delete()
    return dataclasses.replace(clip, raw=None)


def with_staged_parts(clip: Clip, workspace: Workspace) -> Clip:
    """Return the clip with its current parts, and with those that an interrupted build has left for it."""
    clip, staged = dataclasses.replace(clip, parts=current_parts(clip, workspace.recipe.features)), []
    for planned in _lacking(clip, workspace):
        if found := find_staged(_path(planned, clip, workspace)):
            about, blob = found
            if (is_ours := about["run_id"] == workspace.run_id) or not workspace.recipe.is_forced(planned):
                staged.append(_part(planned, clip, PartFacts.from_dict(about), blob, is_ours))
    return _with_parts(clip, staged)


def _lacking(clip: Clip, workspace: Workspace) -> list[PlannedFeature]:
    there = {part.name for part in clip.parts}
    return [each for each in workspace.recipe.features if each.name not in there]


def _with_parts(clip: Clip, more: Iterable[Part]) -> Clip:
    return dataclasses.replace(clip, parts=tuple(sorted([*clip.parts, *more], key=lambda part: part.name)))


def _part(planned: PlannedFeature, clip: Clip, facts: PartFacts, blob: Blob, computed: bool) -> Part:
    return Part(
        name=planned.name,
        fingerprint=planned.fingerprint(clip),
        fields=facts.fields,
        scores=facts.scores,
        data=blob,
        computed=computed,
        notes=facts.notes,
    )


def _path(planned: PlannedFeature, clip: Clip, workspace: Workspace) -> str:
    # A staged file's name stands for the settings that it was decoded with, which need not be this step's.
    staged = os.path.basename(clip.media.path) if isinstance(clip.media, StagedBlob) else None
    media = workspace.recipe.media_fingerprint, staged, clip.revision, clip.facts.frames
    source = clip.row.video_path, clip.source_version, clip.facts.start_us, clip.facts.end_us
    return staged_path(workspace.folder, planned.fingerprint(clip), *media, *source)


def _computed(planned: PlannedFeature, clip: Clip, view: ClipView, workspace: Workspace) -> Part:
    recipe = workspace.recipe
    if (released_score := dict(clip.released_scores).get(planned.name)) is None:
        _check_input(planned, clip, recipe)
    facts, data = compute_part(planned, view, released_score)
    tested = set(recipe.rules.condition.names if recipe.rules.condition else ())
    if arrays := sorted(tested.intersection(planned.names) - set(facts.scores)):
        raise VideoError(Reason.FEATURE_FAILED, f"keep tests {arrays[0]}, which is an array and not one number.")
    blob = stage(_path(planned, clip, workspace), facts.to_dict() | {"run_id": workspace.run_id}, data)
    return _part(planned, clip, facts, blob, computed=True)


def _check_input(planned: PlannedFeature, clip: Clip, recipe: Recipe) -> None:
    """The clip's own format counts, since in a pipeline of the user's it need not be the recipe's."""
    feature, has_sound = planned.feature, clip.format.stores_sound and clip.facts.sample_rate
    lacks_frames = feature.reads_frames and recipe.decodes_frames and not clip.format.stores_frames
    lacks_sound = feature.reads_sound and recipe.settings.decode_audio and not has_sound
    if not (lacks_frames or lacks_sound) or (clip.raw and clip.raw.exists()):
        return
    lacking = "frames" if lacks_frames else "sound"
    if clip.vanished:
        raise VideoError(Reason.MISSING, f"{planned.name} needs the video, since the record has no {lacking}.")
    raise BuildError(
        f"{planned.name} reads {lacking}, which the clips don't store. Give ExtractClips the same `features`, "
        "and put no shuffle between it and AddFeatures."
    )


def _check_size(clip: Clip, most_megabytes: int) -> None:
    if (megabytes := sum(blob.length for blob in clip.blobs()) / 1e6) > most_megabytes:
        raise VideoError(
            Reason.TOO_LARGE,
            f"with its features the record would have {megabytes:,.1f} MB, over the limit of {most_megabytes} MB. "
            "Cut the clip up with segment_seconds, or raise max_record_mb.",
        )


def _view(clip: Clip, recipe: Recipe, pool: Pool) -> ClipView:
    # In a pipeline of the user's, the clip may have frames that this step's settings would not decode.
    facts = clip.facts if recipe.decodes_frames else dataclasses.replace(clip.facts, frames=0)

    @cache
    def stored() -> Contents:
        assert clip.media
        return clip.format.read_lazily(load_all([clip.media])[0], facts, f"The clip {clip.id!r}")

    def frames(steps: Sequence[int] | None = None) -> Iterator[Image]:
        if clip.format.stores_frames:
            return stored().frames(steps)
        return clip.raw.frames(facts, steps) if clip.raw and facts.frames else iter(())

    @cache
    def sound() -> Sound | None:
        if not facts.sample_rate:
            return None
        return stored().sound() if clip.format.stores_sound else clip.raw.sound() if clip.raw else None

    def run(task: object) -> Any:
        (result,) = run_whole(pool.functions, task)
        return result

    if facts.frames and not facts.frame_times:
        facts = dataclasses.replace(facts, frame_times=pack_times(stored().timestamps()))
    return ClipView(
        id=clip.id,
        row=clip.own_row(),
        facts=facts,
        times_us=facts.times_us() if facts.frames else [],
        frames=frames,
        sound=sound,
        run=run,
        has_boxes=BOXES in declared_fields(recipe.settings),
        has_label_lists=may_have_several(vars(recipe.settings)),
    )
