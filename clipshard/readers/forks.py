"""Keeps objects alive for as long as a process that was forked while they existed."""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from io import FileIO


class KeptForChildren:
    """At each fork it takes what `find` returns. The child holds a pipe open, which closes when it ends or execs."""

    def __init__(self, find: Callable[[], Sequence[object]]) -> None:
        self._find, self._forking = find, threading.local()
        self._kept: dict[FileIO, Sequence[object]] = {}
        os.register_at_fork(before=self._before, after_in_parent=self._in_parent, after_in_child=self._in_child)

    def forget_ended(self) -> None:
        for pipe in list(self._kept):
            if pipe.read(1) == b"":  # It gives None while the child is there.
                self._kept.pop(pipe, None)

    def _before(self) -> None:
        self.forget_ended()
        self._forking.pipe = None
        if objects := self._find():
            reading, self._forking.pipe = os.pipe()
            os.set_blocking(reading, False)
            self._kept[pipe := FileIO(reading, closefd=False)] = objects
            weakref.finalize(pipe, os.close, reading)

    def _in_parent(self) -> None:
        if self._forking.pipe is not None:
            os.close(self._forking.pipe)

    def _in_child(self) -> None:
        self._kept.clear()
