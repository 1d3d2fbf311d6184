"""The rows that have failed, as all of a loader's workers know them, in this epoch and the later ones."""

import fcntl
import os
import struct
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any

from clipshard.errors import Reason
from clipshard.readers.batch_memory import nameless_file

_REASONS = list(Reason)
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
        self._known: dict[int, tuple[int, bytes]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (b"", DupFd(self._file)) if get_spawning_popen() else (self._notes(0),)

    def _notes(self, start: int) -> bytes:
        size = os.fstat(self._file).st_size
        return os.pread(self._file, size - size % _NOTE.size - start, start)

    def _caught_up(self) -> dict[int, tuple[int, bytes]]:
        notes = self._notes(start := self._read)
        for row, reason, mark in _NOTE.iter_unpack(notes):
            self._known.setdefault(row, (reason, mark))
        self._read = start + len(notes)
        return self._known

    def add(self, row: int, reason: Reason) -> bool:
        """Return whether this is the first word of that row."""
        os.write(self._file, _NOTE.pack(row, _REASONS.index(reason), mark := os.urandom(8)))
        return self._caught_up()[row][1] == mark

    def __contains__(self, row: int) -> bool:
        return row in self._caught_up()

    def __len__(self) -> int:
        return len(self._caught_up())

    def reasons(self) -> dict[int, Reason]:
        return {row: _REASONS[reason] for row, (reason, _) in sorted(self._caught_up().items())}
