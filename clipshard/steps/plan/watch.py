"""Lets a launcher follow, and stop, a build on its own machine. Beam's counters can't be read while it runs."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from clipshard.errors import BuildError

_POLL_SECONDS = 0.1


class Step(StrEnum):
    DECODING = "Decoding"
    WRITING = "Writing"
    EXPORTING = "Exporting"


Listener = Callable[[Step, float, int], None]
"""Takes a step, how many more rows, shards or clips it has done, and how many more failures there are."""


@dataclass(frozen=True)
class ProgressLog:
    """A temporary file that the graph's steps add lines to. The launcher stops them by removing it."""

    path: str

    def check_running(self) -> None:
        if not os.path.exists(self.path):
            raise BuildError("The build was stopped.")

    def advance(self, step: Step, done: float, failures: int = 0) -> None:
        try:
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            raise BuildError("The build was stopped.") from None
        with open(descriptor, "w") as file:
            file.write(f"{step} {done} {failures}\n")


@contextmanager
def watching(listener: Listener) -> Iterator[ProgressLog]:
    """Yield a log whose lines go to `listener`. Beam's threads outlive a Ctrl-C, and stop when they find it gone."""
    ended = threading.Event()
    with tempfile.NamedTemporaryFile("r", prefix="clipshard-progress-") as file:

        def follow() -> None:
            rest, is_last = "", False
            while not is_last:
                is_last = ended.wait(_POLL_SECONDS)
                *lines, rest = (rest + file.read()).split("\n")
                for step, done, failures in map(str.split, lines):
                    listener(Step(step), float(done), int(failures))

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield ProgressLog(file.name)
        finally:
            ended.set()
            follower.join()
