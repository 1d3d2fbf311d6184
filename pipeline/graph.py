"""The build's Beam graph. Whether it runs on one machine or on a cluster matters here, and in no later step."""

from typing import Any

import apache_beam as beam

from clipshard.steps.plan.job import Job
from clipshard.transforms.add_features import compute_features
from clipshard.transforms.decode_clips import decode_clips
from clipshard.transforms.list_videos import list_videos
from clipshard.transforms.plan_clips import plan_clips
from clipshard.transforms.publish import publish
from clipshard.transforms.write_split import write_split


def add_build(pipeline: Any, job: Job, is_local: bool = False) -> None:
    planned = plan_clips(pipeline | "ListVideos" >> list_videos(job, in_memory=is_local), job.workspace)
    if not is_local:
        planned |= "Spread" >> beam.Reshuffle()
    outcomes = planned | "DecodeClips" >> decode_clips(job.workspace, job)
    set_aside = [outcomes.failures, outcomes.dropped]
    if job.workspace.recipe.features:
        outcomes = outcomes.clips | "ComputeFeatures" >> compute_features(job.workspace, job)
        set_aside += [outcomes.failures, outcomes.dropped]
    _ = (outcomes.clips | "WriteSplit" >> write_split(job), *set_aside) | "Publish" >> publish(job)
