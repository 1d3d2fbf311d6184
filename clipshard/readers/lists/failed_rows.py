"""The rows that have failed, as all of a loader's workers know them, in this epoch and the later ones."""

import fcntl
import os
import struct
import weakref
from collections.abc import Mapping
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any

from clipshard.errors import Reason
from clipshard.readers.batch_memory import nameless_file

_REASONS = [*Reason, None]
"""None notes that a row has been read after all."""
_NOTE = struct.Struct("qq8s")
"""A row, its reason, and a mark by which the writer knows its own note."""


class FailedRows:
    """A log that processes append to. The first note of a row counts, so two that find it at once need no lock.

    A copy goes its own way, unless it is made for a process that is being started.
    """

    def __init__(self, notes: bytes = b"", shared: Any = None) -> None:
        self._file = shared.detach() if shared else nameless_file()
        weakref.finalize(self, os.close, self._file)
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        os.write(self._file, notes)
        self._read = 0
        self._first_marks: dict[int, bytes] = {}
        self._failed: dict[int, Reason] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (b"", DupFd(self._file)) if get_spawning_popen() else (self._notes(0),)

    def _notes(self, start: int) -> bytes:
        size = os.fstat(self._file).st_size
        return os.pread(self._file, size - size % _NOTE.size - start, start)

    def reasons(self) -> Mapping[int, Reason]:
        """Return the rows that have failed, and have not been read since."""
        notes = self._notes(start := self._read)
        for row, number, mark in _NOTE.iter_unpack(notes):
            self._first_marks.setdefault(row, mark)
            if reason := _REASONS[number]:
                self._failed[row] = reason
            else:
                self._failed.pop(row, None)
        self._read = start + len(notes)
        return self._failed

    def note(self, row: int, reason: Reason | None) -> bool:
        """Return whether this is the first word of that row."""
        os.write(self._file, _NOTE.pack(row, _REASONS.index(reason), mark := os.urandom(8)))
        self.reasons()
        return self._first_marks[row] == mark
