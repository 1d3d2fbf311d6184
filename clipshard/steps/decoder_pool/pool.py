"""The decoder processes that all threads of one build, or of one reading process, share."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

from clipshard import storage
from clipshard.errors import BuildError, ClipshardError
from clipshard.settings import Settings
from clipshard.steps.decoder_pool.process import DecoderProcess, FunctionStopped


class Pool:
    """At most `worker_count` processes, started as they are needed and replaced as they die."""

    _shared: ClassVar[dict[str, "Pool"]] = {}
    _shared_lock = threading.Lock()

    def __init__(self, settings: Settings, alone: bool = False, decodes: bool = True) -> None:
        self._settings, self._alone, self._decodes = settings, alone, decodes
        self._size = settings.worker_count
        self._turns = threading.Semaphore(self._size)
        self._lock = threading.Lock()
        self._idle: list[DecoderProcess] = []
        self._busy: set[DecoderProcess] = set()
        self._users, self._closed = 0, False
        self.functions = Pool(settings, alone=True, decodes=False) if decodes else self
        """Runs `python` features. They have processes of their own, so that not every decoder loads their models."""

    @classmethod
    @contextmanager
    def shared(cls, run_id: str, settings: Settings, alone: bool = False) -> Iterator["Pool"]:
        """Yield this process's pool for a build. Its last user closes it.

        Unless the first user says that it is `alone`, the pool takes turns with those of the machine's other
        processes, of which a cluster's worker runs several.
        """
        with cls._shared_lock:
            pool = cls._shared.setdefault(run_id, cls(settings, alone))
            pool._users += 1
        try:
            yield pool
        finally:
            with cls._shared_lock:
                pool._users -= 1
                if not pool._users:
                    cls._shared.pop(run_id).close()

    def warm_up(self, count: int) -> None:
        """Start processes ahead of their first tasks."""
        with self._lock:
            for _ in range(min(count, self._size) - len(self._idle) - len(self._busy)):
                self._idle.append(DecoderProcess(self._settings))

    def run(self, task: object) -> Iterator[Any]:
        """Wait for a free process, and yield the task's results."""
        with self._turns, nullcontext() if self._alone else self._machine_turn():
            process = self._borrow()
            try:
                yield from process.run(task)
            except (ClipshardError, FunctionStopped):
                raise
            except BaseException:
                process.kill()  # It is still answering this task, and the next would get those answers.
                raise
            finally:
                with self._lock:
                    self._busy.discard(process)
                    self._idle.append(process)
                    if self._closed:
                        process.close()
                self._check_open()

    def _borrow(self) -> DecoderProcess:
        with self._lock:
            self._check_open()
            while self._idle and not self._idle[-1].is_alive:
                self._idle.pop().close()
            process = self._idle.pop() if self._idle else DecoderProcess(self._settings, self._decodes)
            self._busy.add(process)
            return process

    @contextmanager
    def _machine_turn(self) -> Iterator[None]:
        folder = os.path.join(tempfile.gettempdir(), f"clipshard-cores-{os.getuid()}")
        while True:
            for core in range(self._size):
                with storage.lock(os.path.join(folder, str(core))) as held:
                    if held:
                        yield
                        return
            self._check_open()
            time.sleep(0.02)

    def _check_open(self) -> None:
        if self._closed:
            raise BuildError("The build was stopped.")

    def close(self) -> None:
        """Kill every process. Tasks under way raise BuildError, so no video is blamed."""
        if self._decodes:
            self.functions.close()
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.kill()
            while self._idle:
                self._idle.pop().close()
