"""Puts a build's steps together. Whether it runs on one machine or on a cluster matters here, and in no step."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.options.pipeline_options import DirectOptions

from clipshard.dataset.claim import own_claim
from clipshard.flow import LocalFlow
from clipshard.manifest.read import read_lists
from clipshard.steps.plan.checking import CheckedJob
from clipshard.steps.plan.claiming import numbered_labels
from clipshard.steps.plan.indexing import read_index
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.lost_rows import check_rows_remain
from clipshard.steps.plan.matching import match
from clipshard.steps.publish.outcomes import by_video
from clipshard.steps.publish.steps import publish, write_split
from clipshard.storage.spill import Spill
from clipshard.transforms.add_features import compute_features
from clipshard.transforms.beam_flow import BeamFlow, sent_on, spill, values_of
from clipshard.transforms.decode_clips import decode_clips
from clipshard.transforms.plan_clips import plan_clips
from clipshard.transforms.shard_sink import ShardSink
from clipshard.transforms.storage_fn import once


def add_build(pipeline: Any, checked: CheckedJob) -> None:
    """Make every step a transform, so that the job needs no launcher to stay and watch."""
    job = checked.job
    flow, groups = BeamFlow(pipeline, job.is_over), job.lists.groups
    read, indexed = read_lists(flow, job.lists, groups), read_index(flow, job.paths, groups, job.settings.recheck)
    checks = [check_rows_remain(flow, job, read.rows, indexed)] if job.is_rebuild and not checked.indexed else []
    matched = match(flow, job, read, indexed, numbered_labels(flow, job, read.listing, checks))
    planned = plan_clips(values_of(matched["videos"], "Videos"), job.workspace) | "Spread" >> beam.Reshuffle()
    made = sent_on(_outcomes(planned, job), "ByVideo", partial(by_video, job=job))
    publish(BeamFlow(pipeline), job, write_split(flow, job, read.listing, indexed, matched, made, _sink(job)))


def build_here(checked: CheckedJob, pipeline: Any, run: Callable[[Any], object]) -> None:
    """Go on from what the launcher has read. Only the videos that have changed go through the pipeline."""
    job, flow, indexed = checked.job, LocalFlow(), checked.indexed
    assert indexed
    matched = match(flow, job, checked.read, indexed, own_claim(job.paths, job.run_id).labels)
    made = {"outcomes": Spill(), "totals": Spill()}
    if matched["videos"].keys():
        job = dataclasses.replace(job, rows_unchanged=sum(each.counts["unchanged rows"] for each in matched["totals"]))
        planned = plan_clips(once(pipeline, "ListVideos", iter, matched["videos"]), job.workspace)
        spill(_outcomes(planned, job), "ByVideo", partial(by_video, job=job), made)
        pipeline.options.view_as(DirectOptions).direct_runner_bundle_repeat = 0  # It would spill each clip again.
        run(pipeline)
    publish(flow, job, write_split(flow, job, checked.listing, indexed, matched, made, _sink(job)))


def _outcomes(planned: Any, job: Job) -> list[Any]:
    outcomes = planned | "DecodeClips" >> decode_clips(job.workspace, job)
    set_aside = [outcomes.failures, outcomes.dropped]
    if job.workspace.recipe.features:
        outcomes = outcomes.clips | "ComputeFeatures" >> compute_features(job.workspace, job)
        set_aside += [outcomes.failures, outcomes.dropped]
    return [outcomes.clips, *set_aside]


def _sink(job: Job) -> ShardSink:
    return ShardSink(beam.io.WriteToTFRecord(job.paths.runs, compression_type=CompressionTypes.UNCOMPRESSED))
