"""All that a build's steps know of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.claim import own_claim
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import StorageError
from clipshard.flow import group_of
from clipshard.manifest.read import Lists
from clipshard.settings import Settings
from clipshard.steps.plan.blobs import DamagedRecord
from clipshard.steps.plan.watch import ProgressLog
from clipshard.steps.plan.workspace import Workspace

_CLAIM_SECONDS = 60


@dataclass
class Job:
    """All that the graph knows of its build. It does not grow with the manifest."""

    workspace: Workspace
    paths: SplitPaths
    lists: Lists
    num_rows: int
    """In a graph that reads a large list by itself, only those of its first block. The Listing has them all."""
    is_rebuild: bool = False
    rows_unchanged: int = 0
    progress: ProgressLog | None = None
    last_look: float = field(default_factory=time.time)
    """When it last made sure of its claim."""

    @property
    def settings(self) -> Settings:
        """With whole paths, and the root decided."""
        return self.workspace.settings

    @property
    def run_id(self) -> str:
        return self.workspace.run_id

    @property
    def outcome_groups(self) -> int:
        """A row that is cut may give hundreds of clips."""
        return self.lists.groups * (256 if self.settings.cuts_rows else 1)

    def outcome_group(self, video_path: str) -> int:
        return group_of(video_path, self.outcome_groups)

    def is_over(self) -> bool:
        """Tell whether the swap has begun. Flink starts a job over when it loses a worker, however near the end."""
        return swap.begun_by(self.paths, self.run_id)

    def check_running(self) -> None:
        """Raise BuildError if the launcher has stopped the build, or if a later build has taken the split over."""
        if self.progress:
            self.progress.check_running()
        if time.time() - self.last_look > _CLAIM_SECONDS:
            self.last_look = time.time()
            if not self.is_over():
                own_claim(self.paths, self.run_id)

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """If a published record turns out to be damaged, have the next build check them all, and decode that one."""
        try:
            yield
        except DamagedRecord as error:
            storage.write(self.paths.recheck, b"")
            raise StorageError(f"{error} Run the same command again, which decodes that clip afresh.") from None
