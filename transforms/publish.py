"""Publishes a build inside the graph, so that it needs no launcher to stay and watch."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import apache_beam as beam

from clipshard.dataset.failures import Failure
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.publish import clearing, publishing
from clipshard.steps.publish.sharding import NewShard
from clipshard.transforms.clear_work import ClearWork
from clipshard.transforms.storage_fn import JobFn


class Publish(beam.PTransform):
    """Takes the new shards, the failures and the dropped clips, swaps the split's files, and clears the work folder."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, outcomes: Any) -> Any:
        pipeline = outcomes[0].pipeline
        swap = beam.ParDo(_Swap(pipeline, self._job), *map(beam.pvalue.AsIter, outcomes))
        return pipeline | beam.Impulse() | "Swap" >> swap | ClearWork(self._job)


class _Swap(JobFn):
    def process(self, _: bytes, *outcomes: Iterable[Any]) -> Iterator[list[str]]:
        self.job.check_running()
        by_kind: dict[type, list[Any]] = {NewShard: [], Failure: [], Clip: []}
        for outcome in chain(*outcomes):
            by_kind[type(outcome)].append(outcome)
        publishing.publish(self.job, by_kind[NewShard], by_kind[Failure], by_kind[Clip])
        yield from clearing.folder_lists(self.job)
