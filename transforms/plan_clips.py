"""ListedVideos to the work that is left: batches to decode, and the clips and failures that need no decoding."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.steps.plan.planning import plan_video
from clipshard.steps.plan.videos import ListedVideo
from clipshard.steps.plan.workspace import Workspace
from clipshard.storage.threads import REQUESTS
from clipshard.transforms.clip_fn import PoolFn


def plan_clips(videos: "beam.PCollection[ListedVideo]", workspace: Workspace) -> Any:
    return videos | "PlanClips" >> beam.ParDo(_Plan(videos.pipeline, workspace))


class _Plan(PoolFn):
    timer = "plan_ms"

    def threads(self) -> int:
        return max(REQUESTS, self.workspace.settings.worker_count, self.workspace.settings.max_downloads)

    def is_quick(self, element: ListedVideo) -> bool:
        settings = self.workspace.settings
        return not (settings.cuts_rows or settings.subtitles or storage.scheme(element.location))

    def work(self, element: ListedVideo) -> Iterable[Any]:
        return plan_video(element, self.workspace, self.pool)
