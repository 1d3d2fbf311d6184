"""Clips to Clips with features, and Failures."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from clipshard.dataset.failures import Failure
from clipshard.settings.config import Config
from clipshard.steps.decoder_pool.cores import decoder_count
from clipshard.steps.extract.deriving import add_features
from clipshard.steps.extract.feature_shapes import odd_shape, shapes_of, usual_shapes
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.transforms.arguments import workspace_of
from clipshard.transforms.clip_fn import CLIPS, FAILURES, ClipFn
from clipshard.transforms.extract_clips import Outcomes


class AddFeatures(beam.PTransform):
    """Gives each clip a part for each of the `features`, and sets aside the clips for which one fails.

    Parts are staged under `work_path`, as clips are. If a feature reads frames or sound that are not stored, the
    ExtractClips before this needs the same settings, and there must be no shuffle between the two.
    """

    def __init__(self, work_path: str | os.PathLike[str] | Job, config: Config = None, **settings: Any) -> None:
        super().__init__()
        self._workspace, self._job = workspace_of("AddFeatures", work_path, config, settings)

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        compute = beam.ParDo(_Compute(clips.pipeline, self._workspace, self._job))
        compute = compute.with_resource_hints(**self._workspace.recipe.resource_hints)
        computed = clips | "Compute" >> compute.with_outputs(FAILURES, main=CLIPS)
        if all(planned.feature.has_one_shape for planned in self._workspace.recipe.features):
            return Outcomes(computed[CLIPS], computed[FAILURES])
        shapes = computed[CLIPS] | "Shapes" >> beam.FlatMap(shapes_of) | beam.combiners.Count.PerElement()
        compare = beam.ParDo(_CompareShapes(), beam.pvalue.AsList(shapes))
        compared = computed[CLIPS] | "CompareShapes" >> compare.with_outputs(FAILURES, main=CLIPS)
        return Outcomes(compared[CLIPS], (computed[FAILURES], compared[FAILURES]) | "AllFailures" >> beam.Flatten())


class _Compute(ClipFn):
    def setup(self) -> None:
        super().setup()
        for planned in self.workspace.recipe.features:
            planned.feature.set_up()

    def threads(self) -> int:
        return decoder_count(self.workspace.settings)

    def outcomes(self, element: Clip) -> Iterable[Clip | Failure]:
        return [add_features(element, self.workspace, self.pool)]


class _CompareShapes(beam.DoFn):
    def process(self, clip: Clip, counts: Any) -> Iterator[Any]:
        failure = odd_shape(clip, usual_shapes(counts))
        yield beam.pvalue.TaggedOutput(FAILURES, failure) if failure else clip
