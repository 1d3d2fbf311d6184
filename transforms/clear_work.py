"""Clears a published build's work folder."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.steps.plan.job import Job
from clipshard.steps.publish import clearing
from clipshard.transforms.storage_fn import JobFn
from clipshard.transforms.threaded_fn import ThreadedFn


class ClearWork(beam.PTransform):
    """Takes a few lists of folders of staged clips, clears the lists side by side, and then the rest."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, folders: Any) -> Any:
        pipeline = folders.pipeline
        cleared = folders | beam.Reshuffle() | "ClearMedia" >> beam.ParDo(_ClearFolders(pipeline, self._job))
        # The side input holds this step back until every folder is cleared.
        rest = beam.ParDo(_ClearRest(pipeline, self._job), beam.pvalue.AsIter(cleared))
        return pipeline | beam.Impulse() | "ClearRest" >> rest


class _ClearFolders(JobFn, ThreadedFn):
    def threads(self) -> int:
        return clearing.AT_ONCE

    def is_quick(self, element: list[str]) -> bool:
        return not storage.scheme(self.job.paths.output)

    def work(self, element: list[str]) -> Iterable[str]:
        clearing.clear_folders(self.job, element)
        return element


class _ClearRest(JobFn):
    def process(self, _: bytes, cleared: Iterable[str]) -> None:
        clearing.clear_rest(self.job)
