"""Keeps objects alive for as long as a process that was forked while they existed."""

import os
import threading
import weakref
from io import FileIO
from typing import Any

_all: "weakref.WeakSet[KeptForChildren]" = weakref.WeakSet()
_forking = threading.local()


class KeptForChildren:
    """At each fork it takes hold of all that it watches. The child keeps a pipe open until it ends or execs."""

    def __init__(self) -> None:
        self.watched: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._kept: dict[FileIO, list[Any]] = {}
        _all.add(self)

    def forget_ended(self) -> None:
        for pipe in list(self._kept):
            if pipe.read(1) == b"":  # It gives None while the child is there.
                self._kept.pop(pipe, None)

    def _keep(self) -> list[int]:
        """Return the end of the pipe that is the child's, if one is needed."""
        self.forget_ended()
        if not (objects := [each for reference in self.watched.valuerefs() if (each := reference()) is not None]):
            return []
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        self._kept[pipe := FileIO(reading, closefd=False)] = objects
        weakref.finalize(pipe, os.close, reading)
        return [writing]


def _before() -> None:
    _forking.pipes = [pipe for each in list(_all) for pipe in each._keep()]


def _in_parent() -> None:
    while _forking.pipes:
        os.close(_forking.pipes.pop())


os.register_at_fork(before=_before, after_in_parent=_in_parent)
