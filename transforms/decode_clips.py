"""Planned work to Clips and Failures."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from clipshard.dataset.failures import Failure
from clipshard.links.address import is_link
from clipshard.steps.extract.extraction import Extractor
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.planning import Planned
from clipshard.steps.plan.requests import VideoRequest
from clipshard.steps.plan.watch import Step
from clipshard.steps.plan.workspace import Workspace
from clipshard.transforms.clip_fn import ClipFn
from clipshard.transforms.metrics import counter, distribution

_PROGRESS_SECONDS = 0.05


@beam.ptransform_fn
def decode_clips(planned: Any, workspace: Workspace, job: Job | None = None) -> Any:
    """What needs no decoding passes through."""
    hints = workspace.recipe.resource_hints if workspace.recipe.computes_while_decoding else {}
    return _Decode(planned.pipeline, workspace, job).over(planned, "Decode", hints)


class _Decode(ClipFn):
    timer = "decode_ms"

    def features(self) -> Sequence[PlannedFeature]:
        return super().features() if self.workspace.recipe.computes_while_decoding else ()

    def setup(self) -> None:
        super().setup()
        settings = self.workspace.settings
        self._extractor = Extractor(self.workspace, self.pool)
        # With spare threads the next batch is looked for among the staged ones before a process is free.
        self._for_files = 2 * settings.worker_count
        self._done, self._failed, self._told = 0.0, 0, 0.0

    def threads(self) -> int:
        return 2 * self.workspace.settings.worker_count + self.workspace.settings.max_downloads

    def most_under_way(self, element: Planned) -> int:
        return self.threads() if isinstance(element, VideoRequest) and is_link(element.location) else self._for_files

    def is_quick(self, element: Planned) -> bool:
        return isinstance(element, Clip | Failure)

    def outcomes(self, element: Planned) -> Iterable[Clip | Failure]:
        return [element] if isinstance(element, Clip | Failure) else self._extractor.extract(element)

    def emit(self, result: Clip | Failure) -> tuple[str | None, Any]:
        if isinstance(result, Clip) and not result.is_dropped_row:
            counter("clips").inc()
            counter("clips_decoded" if result.decoded else "clips_reused").inc()
            counter("frames").inc(result.facts.frames)
            if result.decoded and result.media:
                distribution("clip_bytes").update(result.media.length)
        self._done, self._failed = self._done + result.share, self._failed + isinstance(result, Failure)
        if time.monotonic() - self._told > _PROGRESS_SECONDS:
            self._tell_progress()
        return super().emit(result)

    def finish_bundle(self) -> Iterator[Any]:
        yield from super().finish_bundle()
        self._tell_progress()

    def _tell_progress(self) -> None:
        if self.job and self.job.progress and self._done:
            self.job.progress.advance(Step.DECODING, self._done, self._failed)
        self._done, self._failed, self._told = 0.0, 0, time.monotonic()
