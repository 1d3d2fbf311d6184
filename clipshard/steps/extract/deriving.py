"""Computes the features that a clip lacks, and stages each as a part of its record."""

import dataclasses
import os
from collections.abc import Iterable
from typing import cast

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.features.base import ClipView
from clipshard.records.fields import Field
from clipshard.records.raw_media import RawFiles
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.feature_inputs import check_inputs, view_of
from clipshard.steps.extract.staging import find_staged, stage, staged_path
from clipshard.steps.plan.blobs import HeldBlob, StagedBlob
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.feature_plan import PlannedFeature, current_parts
from clipshard.steps.plan.feature_values import compute_part
from clipshard.steps.plan.workspace import Workspace


def add_features(clip: Clip, workspace: Workspace, pool: Pool, raw: RawFiles | None = None) -> Clip | Failure:
    """Return the clip with a current part for each feature, or as soon as a rule drops it, or why it can't have one.

    `raw` has the frames and sound that the record leaves out.
    """
    if clip.dropped_by:
        return clip
    recipe, view = workspace.recipe, None
    try:
        clip = recipe.rules.judged(with_staged_parts(clip, workspace))
        for planned in recipe.lacking(clip):
            if clip.dropped_by:
                return clip
            if raw is None:
                check_inputs(planned, clip, recipe)
            view = view or view_of(clip, raw, recipe, pool)
            clip = recipe.rules.judged(_with_parts(clip, [_computed(planned, clip, view, workspace)]))
        if not clip.dropped_by and any(part.computed for part in clip.parts):
            _check_size(clip, workspace.settings.max_record_mb)
    except VideoError as error:
        return clip.failure(error)
    return clip


def with_staged_parts(clip: Clip, workspace: Workspace) -> Clip:
    """Return the clip with its current parts, and with those that an interrupted build has left for it."""
    clip, staged = dataclasses.replace(clip, parts=current_parts(clip, workspace.recipe.features)), []
    for planned in workspace.recipe.lacking(clip):
        if found := find_staged(_path(planned, clip, workspace)):
            about, blob = found
            if (is_ours := about["run_id"] == workspace.run_id) or not workspace.recipe.is_forced(planned):
                fields, notes = tuple(map(Field.from_dict, about["fields"])), tuple(about["notes"])
                fingerprint = planned.fingerprint(clip)
                staged.append(Part(planned.name, fingerprint, fields, about["scores"], blob, is_ours, notes))
    return _with_parts(clip, staged)


def _with_parts(clip: Clip, more: Iterable[Part]) -> Clip:
    return dataclasses.replace(clip, parts=tuple(sorted([*clip.parts, *more], key=lambda part: part.name)))


def _path(planned: PlannedFeature, clip: Clip, workspace: Workspace) -> str:
    # A staged file's name stands for the settings that it was decoded with, which need not be this step's.
    staged = os.path.basename(clip.media.path) if isinstance(clip.media, StagedBlob) else None
    media = workspace.recipe.media_fingerprint, staged, clip.revision, clip.facts.frames
    source = clip.row.video_path, clip.source_version, clip.facts.start_us, clip.facts.end_us
    return staged_path(workspace.folder, planned.fingerprint(clip), *media, *source)


def _computed(planned: PlannedFeature, clip: Clip, view: ClipView, workspace: Workspace) -> Part:
    part = compute_part(planned, clip, view)
    if arrays := sorted((workspace.recipe.rules.features.keys() & planned.names) - part.scores.keys()):
        raise VideoError(Reason.FEATURE_FAILED, f"keep tests {arrays[0]}, which is not one number.")
    about = dataclasses.asdict(dataclasses.replace(part, data=None)) | {"run_id": workspace.run_id}
    blob = stage(_path(planned, clip, workspace), about, cast(HeldBlob, part.data).data)
    return dataclasses.replace(part, data=blob, computed=True)


def _check_size(clip: Clip, most_megabytes: int) -> None:
    if (megabytes := sum(blob.length for blob in clip.blobs()) / 1e6) > most_megabytes:
        raise VideoError(
            Reason.TOO_LARGE,
            f"with its features the record would have {megabytes:,.1f} MB, over the limit of {most_megabytes} MB. "
            "Cut the clip up with segment_seconds, or raise max_record_mb.",
        )
