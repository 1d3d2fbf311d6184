"""ListedVideos to the work that is left: batches to decode, and the clips and failures that need no decoding."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.planning import plan_video
from clipshard.steps.plan.videos import ListedVideo
from clipshard.steps.plan.workspace import Workspace
from clipshard.storage.threads import REQUESTS
from clipshard.transforms.threaded_fn import ThreadedFn


class PlanClips(beam.PTransform):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace

    def expand(self, videos: "beam.PCollection[ListedVideo]") -> Any:
        return videos | "Plan" >> beam.ParDo(_Plan(videos.pipeline, self._workspace))


class _Plan(ThreadedFn):
    timer = "plan_ms"

    def __init__(self, pipeline: Any, workspace: Workspace) -> None:
        super().__init__(pipeline)
        self._workspace = workspace

    def setup(self) -> None:
        super().setup()
        self._pool = self.resources.enter_context(Pool.shared(self._workspace.run_id, self._workspace.settings))

    def threads(self) -> int:
        return max(REQUESTS, self._workspace.settings.worker_count, self._workspace.settings.max_downloads)

    def is_quick(self, element: ListedVideo) -> bool:
        settings = self._workspace.settings
        return not (settings.cuts_rows or settings.subtitles or storage.scheme(element.location))

    def work(self, element: ListedVideo) -> Iterable[Any]:
        return plan_video(element, self._workspace, self._pool)
