"""Clips to those that are kept and those that a rule drops."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard.steps.plan.clip import Clip
from clipshard.transforms.clip_fn import CLIPS, DROPPED
from clipshard.transforms.storage_fn import JobFn

_TOGETHER = 1000
"""pandas takes as long over one clip as over this many."""


class KeepClips(beam.PTransform):
    """Sets aside the clips that fail one of a build's rules, and returns the kept and the dropped."""

    def __init__(self, job: Any) -> None:
        super().__init__()
        self._job = job

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        judge = beam.ParDo(_Judge(clips.pipeline, self._job)).with_outputs(DROPPED, main=CLIPS)
        judged = clips | beam.BatchElements(_TOGETHER, _TOGETHER) | "Judge" >> judge
        return judged[CLIPS], judged[DROPPED]


class _Judge(JobFn):
    def process(self, clips: Any) -> Iterator[Any]:
        for clip, rule in zip(clips, self.job.workspace.recipe.rules.verdicts(clips), strict=True):
            yield beam.pvalue.TaggedOutput(DROPPED, dataclasses.replace(clip, dropped_by=rule)) if rule else clip
