"""The base of the DoFns that make or change clips. It keeps the books, so that each has only its work to do."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import apache_beam as beam

from clipshard.dataset.failures import Failure
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.workspace import Workspace
from clipshard.steps.publish.refusal import EarlyStop
from clipshard.transforms.metrics import counter
from clipshard.transforms.threaded_fn import ThreadedFn

CLIPS, FAILURES, DROPPED = "clips", "failures", "dropped"


class _Pair(NamedTuple):
    clips: "beam.PCollection[Clip]"
    failures: "beam.PCollection[Failure]"


class Outcomes(_Pair):
    """It unpacks as `clips, failures`."""

    dropped: "beam.PCollection[Clip]"
    """The clips that a rule or `frame_transform` dropped."""

    @classmethod
    def of(cls, clips: Any, failures: Any, dropped: Any) -> "Outcomes":
        outcomes = cls(clips, failures)
        outcomes.dropped = dropped
        return outcomes


class PoolFn(ThreadedFn):
    """Has the decoder processes of its build."""

    def __init__(self, pipeline: Any, workspace: Workspace, job: Job | None = None) -> None:
        super().__init__(pipeline)
        self.workspace, self.job = workspace, job

    def setup(self) -> None:
        super().setup()
        self.pool = self.resources.enter_context(Pool.shared(self.workspace.run_id, self.workspace.settings))


class ClipFn(PoolFn):
    """Sends each outcome to its output. In a build it also stops if the job is superseded, or can no longer publish."""

    def over(self, elements: Any, label: str, hints: Mapping[str, str]) -> Outcomes:
        step = beam.ParDo(self).with_resource_hints(**hints).with_outputs(FAILURES, DROPPED, main=CLIPS)
        outputs = elements | label >> step
        return Outcomes.of(outputs[CLIPS], outputs[FAILURES], outputs[DROPPED])

    def outcomes(self, element: Any) -> Iterable[Clip | Failure]:
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        for planned in self.features():
            planned.feature.set_up()

    def features(self) -> Sequence[PlannedFeature]:
        """Return those that this step computes."""
        return self.workspace.recipe.features

    def start_bundle(self) -> None:
        super().start_bundle()
        # Only a launcher that watches can end the job at once. A cluster would retry the bundle that raised.
        self._early_stop = EarlyStop(self.job) if self.job and self.job.progress else None

    def work(self, element: Any) -> Iterable[Clip | Failure]:
        if self.job:
            self.job.check_running()
        with self.job.noting_damage() if self.job and not self.is_quick(element) else nullcontext():
            return self.outcomes(element)

    def emit(self, result: Clip | Failure) -> tuple[str | None, Any]:
        if isinstance(result, Failure):
            counter(f"failures_{result.reason}").inc()
        if self._early_stop:
            self._early_stop.add(result.share, result if isinstance(result, Failure) else None)
        return FAILURES if isinstance(result, Failure) else DROPPED if result.dropped_by else None, result
