"""The build's Beam graph. Whether it runs on one machine or on a cluster matters here, and in no later step."""

from typing import Any

import apache_beam as beam

from clipshard.steps.plan.job import Job
from clipshard.transforms.add_features import ComputeFeatures
from clipshard.transforms.decode_clips import DecodeClips
from clipshard.transforms.list_videos import ListVideos, ListVideosInMemory
from clipshard.transforms.plan_clips import PlanClips
from clipshard.transforms.publish import Publish
from clipshard.transforms.write_split import WriteSplit


def add_build(pipeline: Any, job: Job, is_local: bool = False) -> None:
    workspace = job.workspace
    planned = pipeline | "ListVideos" >> (ListVideosInMemory if is_local else ListVideos)(job) | PlanClips(workspace)
    if not is_local:
        planned |= "Spread" >> beam.Reshuffle()
    outcomes = planned | DecodeClips(workspace, job)
    set_aside = [outcomes.failures, outcomes.dropped]
    if workspace.recipe.features:
        outcomes = outcomes.clips | ComputeFeatures(workspace, job)
        set_aside += [outcomes.failures, outcomes.dropped]
    _ = (outcomes.clips | WriteSplit(job), *set_aside) | Publish(job)
