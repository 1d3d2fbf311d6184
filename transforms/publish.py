"""Publishes a build inside the graph, so that it needs no launcher to stay and watch."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.failures import Failure
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.publish import clearing, publishing
from clipshard.steps.publish.sharding import NewShard
from clipshard.transforms.storage_fn import once
from clipshard.transforms.threaded_fn import ThreadedFn


@beam.ptransform_fn
def publish(outcomes: Any, job: Job) -> Any:
    """Take the new shards, the failures and the dropped clips, swap the split's files, and clear the work folder."""
    pipeline = outcomes[0].pipeline
    folders = once(pipeline, "Swap", _swap, job, *map(beam.pvalue.AsIter, outcomes))
    cleared = folders | beam.Reshuffle() | "ClearMedia" >> beam.ParDo(_ClearFolders(pipeline, job))
    return once(pipeline, "ClearRest", lambda _: clearing.clear_rest(job), beam.pvalue.AsIter(cleared))


def _swap(job: Job, *outcomes: Iterable[Any]) -> list[list[str]]:
    job.check_running()
    by_kind: dict[type, list[Any]] = {NewShard: [], Failure: [], Clip: []}
    for outcome in chain(*outcomes):
        by_kind[type(outcome)].append(outcome)
    publishing.publish(job, by_kind[NewShard], by_kind[Failure], by_kind[Clip])
    return clearing.folder_lists(job)


class _ClearFolders(ThreadedFn):
    def __init__(self, pipeline: Any, job: Job) -> None:
        super().__init__(pipeline)
        self._job = job

    def threads(self) -> int:
        return clearing.AT_ONCE

    def is_quick(self, element: list[str]) -> bool:
        return not storage.scheme(self._job.paths.output)

    def work(self, element: list[str]) -> Iterable[str]:
        clearing.clear_folders(self._job, element)
        return element
