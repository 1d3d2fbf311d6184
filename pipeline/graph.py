"""The build's Beam graph. Whether it runs on one machine or on a cluster matters here, and in no later step."""

from typing import Any

from clipshard.steps.plan.job import Job
from clipshard.transforms import AddFeatures, ExtractClips, ReadManifest, WriteShards
from clipshard.transforms.group_by_video import GroupByVideo, GroupInMemory
from clipshard.transforms.keep_clips import KeepClips
from clipshard.transforms.publish import Publish


def add_build(pipeline: Any, job: Job, is_rebuild: bool, is_local: bool = False) -> None:
    settings, recipe = job.settings, job.workspace.recipe
    grouping = GroupInMemory(job) if is_local else GroupByVideo(job if is_rebuild else None)
    rows = pipeline | "ReadManifest" >> ReadManifest(job)
    extracted = rows | "ExtractClips" >> ExtractClips(job, grouping=grouping, reshuffle=not is_local)
    clips, set_aside = extracted.clips, [extracted.failures, extracted.dropped]
    if recipe.features:
        clips, failures = clips | "AddFeatures" >> AddFeatures(job)
        set_aside.append(failures)
    if recipe.rules:
        clips, dropped = clips | "KeepClips" >> KeepClips(job)
        set_aside.append(dropped)
    shards = clips | "WriteShards" >> WriteShards(
        job, settings.num_shards, settings.seed if settings.shuffle_csv else None
    )
    _ = (shards, *set_aside) | "Publish" >> Publish(job)
