"""Starts one decoder process, talks to it, and stops it when it hangs."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from clipshard import storage
from clipshard.errors import BuildError, Reason, StorageError, VideoError
from clipshard.heartbeat import SIGN, FunctionCall, Message
from clipshard.settings import Settings
from clipshard.settings.functions import ENVIRONMENT

_STARTUP_SECONDS = 300
_STORAGE_SECONDS = 900
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Keep freed frames and records for the next clip. Fresh pages from the system cost more than their copying.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Frames lie on huge pages, if the system gives them when asked.
}


class FunctionStopped(Exception):
    """A function of the user's hung, or ended its process. The message says which, and names it."""

    def __init__(self, call: FunctionCall, fault: str) -> None:
        super().__init__(f"{call.name} {fault}.")
        self.clip = call.clip


class DecoderProcess:
    """One thread at a time may run tasks on it. Any thread may kill it."""

    def __init__(self, settings: Settings, decodes: bool = True) -> None:
        """A process that runs only `python` features has no limit on its memory or threads, and may print."""
        self._timeout = float(settings.decoder_timeout)
        self._ready = False
        self._log = None if settings.verbose or not decodes else tempfile.TemporaryFile()  # noqa: SIM115
        self._signs = tempfile.TemporaryFile()  # noqa: SIM115
        self._connection, theirs = Pipe()
        with theirs:
            # -P keeps the user's own modules out. In a session of its own, it hears no Ctrl-C that is meant for us.
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "clipshard.steps.decoder_pool.worker",
                    str(theirs.fileno()),
                    str(os.getpid()),
                    str(self._signs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno(), self._signs.fileno()],
                env=ENVIRONMENT | (_ENVIRONMENT if decodes else {}) | dict(os.environ),
                start_new_session=True,
            )
        self._connection.send((settings, storage.options(), sys.path, decodes))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, task: object) -> Iterator[Any]:
        """Yield a task's results. A crash or a hang raises VideoError, or FunctionStopped if it is a function's."""
        call: FunctionCall | None = None
        try:
            if not self._ready:
                if not self._connection.poll(_STARTUP_SECONDS):
                    raise EOFError
                self._connection.recv()
                self._ready = True
            self._connection.send(task)
            said = Message.WORKING
            while said is not Message.DONE:
                self._await_word(call)
                said, value = self._connection.recv()
                if said is Message.CALLING:
                    call = value
                if said is Message.ERROR:
                    raise value
                if said is Message.RESULT:
                    yield value
        except (EOFError, OSError):
            raise self._death(call) from None

    def _await_word(self, call: FunctionCall | None) -> None:
        """Signs of life are looked at only when no word comes, so they cost this process nothing."""
        began, seconds, is_storage = time.monotonic(), self._timeout * (call.timeouts if call else 1), False
        left = seconds
        while left > 0:
            if self._connection.poll(min(left, seconds)):
                return
            last, is_waiting = SIGN.unpack(os.pread(self._signs.fileno(), SIGN.size, 0) or bytes(SIGN.size))
            is_storage = is_waiting and not call and not self._is_suspended()
            left = max(last, began) + seconds + _STORAGE_SECONDS * is_storage - time.monotonic()
        self.kill()
        if call:
            raise FunctionStopped(call, f"had not returned after {seconds:g} s (see decoder_timeout)")
        if is_storage:
            raise StorageError(f"The storage has not answered for {_STORAGE_SECONDS} s.")
        detail = f"the decoder made no progress for {self._timeout:g} s (decoder_timeout), and was stopped."
        raise VideoError(Reason.TIMED_OUT, detail)

    def _is_suspended(self) -> bool:
        flags = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
        return hasattr(os, "waitid") and os.waitid(os.P_PID, self._process.pid, flags) is not None

    def _death(self, call: FunctionCall | None) -> Exception:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.kill()
        code = self._process.returncode
        how = (signal.strsignal(-code) or f"signal {-code}") if code < 0 else f"exit status {code}"
        if call:
            return FunctionStopped(call, f"ended its process ({how})")
        if code == -signal.SIGKILL:
            return VideoError(Reason.CRASHED, "the decoder process was killed, perhaps for lack of memory.")
        if self._ready:
            return VideoError(Reason.CRASHED, f"the decoder process crashed ({how}).")
        log = os.pread(self._log.fileno(), 8000, 0).decode(errors="replace") if self._log else ""
        return BuildError(f"A decoder process could not start ({how}).\n{log}".strip())

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        if self.is_alive:
            self.kill()
        self._connection.close()
        self._signs.close()
        if self._log:
            self._log.close()
