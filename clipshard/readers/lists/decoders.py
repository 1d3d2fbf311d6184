"""The decoder processes that a process's datasets share. Each of a loader's workers has its own."""

import os
import weakref
from typing import Any

from clipshard import storage
from clipshard.settings import Settings
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.probe import run_whole


class _Held:
    """Its pool is closed when the last dataset that uses it is gone, or at exit."""

    def __init__(self, settings: Settings) -> None:
        self.pool = Pool(settings, alone=True)
        weakref.finalize(self, _close, self.pool, os.getpid())


def _close(pool: Pool, process: int) -> None:
    if process == os.getpid():  # A forked worker must leave its parent's decoders alone.
        pool.close()


_shared: "weakref.WeakValueDictionary[object, _Held]" = weakref.WeakValueDictionary()


class Decoders:
    """Starts a process only when a task finds none free."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: dict[int, _Held] = {}
        """By process. Threads that start at once agree on one, without a lock that a fork could leave held."""

    def run(self, task: object) -> Any:
        """Return a task's one result. A crash or a hang raises VideoError."""
        if (held := self._held.get(os.getpid())) is None:
            settings = self._settings
            limits = settings.decoder_timeout, settings.decoder_memory_mb, settings.verbose, settings.worker_count
            started_with = os.getpid(), limits, *storage.options().items(), *os.environ.items()
            held = self._held.setdefault(os.getpid(), _shared.setdefault(started_with, _Held(settings)))
        (result,) = run_whole(held.pool, task)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._settings,)
