"""Clips to Clips with features, and Failures."""

import os
from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from clipshard.dataset.failures import Failure
from clipshard.settings.config import Config
from clipshard.steps.extract.deriving import add_features
from clipshard.steps.extract.feature_shapes import odd_shape, shapes_of, usual_shapes
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.workspace import Workspace
from clipshard.transforms.arguments import FOR_CLIPS, settings_of
from clipshard.transforms.clip_fn import CLIPS, FAILURES, ClipFn, Outcomes


class AddFeatures(beam.PTransform):
    """Gives each clip a part for each of the `features`, and sets aside the clips for which one fails.

    Parts are staged under `work_path`, as clips are. If a feature reads frames or sound that are not stored, the
    ExtractClips before this needs the same settings.
    """

    def __init__(self, work_path: str | os.PathLike[str], config: Config = None, **settings: Any) -> None:
        super().__init__()
        self._workspace = Workspace.under(os.fspath(work_path), settings_of("AddFeatures", config, settings, FOR_CLIPS))

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        return clips | "ComputeFeatures" >> compute_features(self._workspace)


@beam.ptransform_fn
def compute_features(clips: Any, workspace: Workspace, job: Job | None = None) -> Any:
    """Compute what the clips lack, and hold each rule against them as soon as its scores are there.

    A build compares their shapes later, with those of the published records.
    """
    computed = _Compute(clips.pipeline, workspace, job).over(clips, "Compute", workspace.recipe.resource_hints)
    if job or all(planned.feature.has_one_shape for planned in workspace.recipe.features):
        return computed
    shapes = computed.clips | "Shapes" >> beam.FlatMap(shapes_of) | beam.combiners.Count.PerElement()
    compare = beam.Map(_clip_or_odd_shape, beam.pvalue.AsList(shapes))
    compared = computed.clips | "CompareShapes" >> compare.with_outputs(FAILURES, main=CLIPS)
    failures = (computed.failures, compared[FAILURES]) | "AllFailures" >> beam.Flatten()
    return Outcomes.of(compared[CLIPS], failures, computed.dropped)


class _Compute(ClipFn):
    timer = "features_ms"

    def threads(self) -> int:
        """Enough clips must be under way to fill a batch, even if each has one frame."""
        return max([self.workspace.settings.worker_count, *(each.feature.batch_size for each in self.features())])

    def outcomes(self, element: Clip) -> Iterable[Clip | Failure]:
        return [add_features(element, self.workspace, self.pool)]


def _clip_or_odd_shape(clip: Clip, counts: Any) -> Any:
    failure = odd_shape(clip, usual_shapes(counts))
    return beam.pvalue.TaggedOutput(FAILURES, failure) if failure else clip
