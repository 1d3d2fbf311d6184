"""Rows to Clips and Failures."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.failures import Failure
from clipshard.links.address import is_link
from clipshard.records.rows import Row
from clipshard.settings.config import Config
from clipshard.steps.decoder_pool.cores import decoder_count
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.extraction import Extractor
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.planning import ListedVideo, Planned, plan_video
from clipshard.steps.plan.requests import VideoRequest
from clipshard.steps.plan.watch import Step
from clipshard.steps.plan.workspace import Workspace
from clipshard.storage.threads import REQUESTS
from clipshard.transforms.arguments import workspace_of
from clipshard.transforms.clip_fn import CLIPS, DROPPED, FAILURES, ClipFn, counter
from clipshard.transforms.group_by_video import GroupByVideo
from clipshard.transforms.threaded_fn import ThreadedFn

_PROGRESS_SECONDS = 0.05


class Outcomes(NamedTuple):
    clips: "beam.PCollection[Clip]"
    failures: "beam.PCollection[Failure]"


class Extraction(Outcomes):
    """It unpacks as `clips, failures`."""

    dropped: "beam.PCollection[Clip]"
    """The clips that `frame_transform`, `split_shots` or `min_seconds` dropped."""


class ExtractClips(beam.PTransform):
    """Decodes each video's rows into clips, and sets aside the rows that fail.

    Frames and sound are staged under `work_path`, which every worker must reach. What is there already is not
    decoded again. Remove the folder when the records are written.
    """

    def __init__(
        self,
        work_path: str | os.PathLike[str] | Job,
        config: Config = None,
        *,
        grouping: Any = None,
        reshuffle: bool = True,
        **settings: Any,
    ) -> None:
        """A build passes its Job, and its own `grouping`. On one machine it also spares itself the `reshuffle`."""
        super().__init__()
        self._workspace, self._job = workspace_of("ExtractClips", work_path, config, settings)
        self._grouping, self._reshuffle = grouping, reshuffle

    def expand(self, rows: "beam.PCollection[Row]") -> Any:
        """Return an Extraction. Beam logs a warning for any such annotation."""
        planned = (
            rows
            | "GroupByVideo" >> (self._grouping or GroupByVideo())
            | "Plan" >> beam.ParDo(_Plan(rows.pipeline, self._workspace))
        )
        if self._reshuffle:
            planned |= "Spread" >> beam.Reshuffle()
        # What needs no decoding passes through, since a Flatten would part the decoding from the features after it.
        decode = beam.ParDo(_Decode(rows.pipeline, self._workspace, self._job))
        recipe = self._workspace.recipe
        if any(map(recipe.needs_source, recipe.features)):  # A runner fuses only steps that have the same hints.
            decode = decode.with_resource_hints(**recipe.resource_hints)
        decoded = planned | "Decode" >> decode.with_outputs(FAILURES, DROPPED, main=CLIPS)
        extraction = Extraction(decoded[CLIPS], decoded[FAILURES])
        extraction.dropped = decoded[DROPPED]
        return extraction


class _Plan(ThreadedFn):
    def __init__(self, pipeline: Any, workspace: Workspace) -> None:
        super().__init__(pipeline)
        self._workspace = workspace

    def setup(self) -> None:
        super().setup()
        self._pool = self.resources.enter_context(Pool.shared(self._workspace.run_id, self._workspace.settings))

    def threads(self) -> int:
        return max(REQUESTS, decoder_count(self._workspace.settings), self._workspace.settings.max_downloads)

    def is_quick(self, element: ListedVideo) -> bool:
        settings = self._workspace.settings
        return not (settings.cuts_rows or settings.subtitles or storage.scheme(element.location))

    def work(self, element: ListedVideo) -> Iterable[Any]:
        return plan_video(element, self._workspace, self._pool)


class _Decode(ClipFn):
    def setup(self) -> None:
        super().setup()
        settings = self.workspace.settings
        self._extractor = Extractor(self.workspace, self.pool)
        # With spare threads the next batch is looked for among the staged ones before a process is free.
        self._for_files = 2 * decoder_count(settings)
        self._done, self._failed, self._told = 0.0, 0, 0.0

    def threads(self) -> int:
        return 2 * decoder_count(self.workspace.settings) + self.workspace.settings.max_downloads

    def most_under_way(self, element: Planned) -> int:
        return self.threads() if isinstance(element, VideoRequest) and is_link(element.location) else self._for_files

    def is_quick(self, element: Planned) -> bool:
        return isinstance(element, Clip | Failure)

    def outcomes(self, element: Planned) -> Iterable[Clip | Failure]:
        return [element] if isinstance(element, Clip | Failure) else self._extractor.extract(element)

    def emit(self, result: Clip | Failure) -> tuple[str | None, Any]:
        if isinstance(result, Clip):
            counter("clips").inc()
            counter("clips_decoded" if result.decoded else "clips_reused").inc()
            counter("frames").inc(result.facts.frames)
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
