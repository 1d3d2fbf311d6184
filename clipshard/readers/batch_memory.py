"""Memory for batches, which a loader's processes share and use again.

Fresh shared memory costs more than decoding into it. Here a worker claims a slot and fills it, the training process
takes it over, and it is free again when the last tensor on it is gone. A table says which process owns each slot.

The slots lie in a sparse file that has no name. So they don't count against `/dev/shm`, and nothing outlives the
processes, however those end.
"""

import fcntl
import math
import mmap
import os
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.readers.forks import KeptForChildren

MOST_HELD = 12
"""Once a process holds so many slots, it is keeping its batches, and further ones get memory of their own."""
LEAST_BYTES = 2**16
"""Smaller values, such as labels, are often kept, and are as quick to copy."""
_SLOTS, _SLOT_BYTES = 400, 2**33
"""Each slot that a process has mapped takes one of its descriptors, of which it often has 1,024."""
_SLOT = np.dtype([("owner", np.int64), ("claims", np.int64), ("size", np.int64)])

Buffer = NDArray[np.uint8]


class Ticket(NamedTuple):
    """What a worker sends in the place of a slot's bytes."""

    slot: int
    claims: int
    length: int


class _Lease(NamedTuple):
    ticket: Ticket
    release: "weakref.finalize[..., Buffer]"


def nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("clipshard-batches")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class BatchMemory:
    """One loader's slots. A copy is another loader's, unless it is made for a process that is being started."""

    by_name: ClassVar["weakref.WeakValueDictionary[str, BatchMemory]"] = weakref.WeakValueDictionary()

    def __init__(self, name: str | None = None, files: tuple[Any, Any] | None = None) -> None:
        self.name = name or uuid.uuid4().hex
        # Closing any descriptor of a file gives up its lock, and slots are mapped and closed, so the table lies apart.
        self._files = [each.detach() for each in files] if files else [nameless_file(), nameless_file()]
        for file in self._files:
            weakref.finalize(self, os.close, file)
        if not files:
            os.ftruncate(self._files[0], _SLOTS * _SLOT.itemsize)
        self._table = np.frombuffer(mmap.mmap(self._files[0], _SLOTS * _SLOT.itemsize), _SLOT)
        self._start_in_this_process()
        self.by_name[self.name] = self

    def _start_in_this_process(self) -> None:
        self._lock = threading.Lock()
        self._maps: dict[int, mmap.mmap] = {}
        self._leases: dict[int, _Lease] = {}
        """By the address of their bytes."""
        self._kept = KeptForChildren()
        """A forked process shares the batches that its parent held, which must not change under it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, tuple(map(DupFd, self._files))) if get_spawning_popen() else ()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Like `np.empty`."""
        length = math.prod(shape) * dtype.itemsize
        buffer = self.claim(length) if len(self._leases) < MOST_HELD else None
        return np.empty(shape, dtype) if buffer is None else buffer.view(dtype).reshape(shape)

    def claim(self, length: int) -> Buffer | None:
        """Return the bytes of a free slot, or None if there is none for this length."""
        if not LEAST_BYTES <= length <= _SLOT_BYTES:
            return None
        with self._locked():
            owners, sizes = self._table["owner"], self._table["size"]
            for owner in set(owners[owners != 0].tolist()):
                if not _is_alive(owner):  # It was killed, or a pass was left with its batches on their way.
                    owners[owners == owner] = 0
            if not len(free := np.flatnonzero(owners == 0)):
                return None
            # The best is the smallest slot that is large enough, and else the largest, which has to grow the least.
            fitting = free[sizes[free] >= length]
            slot = int(fitting[sizes[fitting].argmin()] if len(fitting) else free[sizes[free].argmax()])
            if os.fstat(self._files[1]).st_size < slot * _SLOT_BYTES + length:
                try:
                    os.ftruncate(self._files[1], slot * _SLOT_BYTES + length)
                except OSError:  # `ulimit -f` holds for this file too.
                    return None
            claims = int(self._table["claims"][slot]) + 1
            self._table[slot] = os.getpid(), claims, max(length, sizes[slot])
        return self._lease(Ticket(slot, claims, length))

    def hand_over(self, address: int, length: int) -> Ticket | None:
        """Give up the slot that has just these bytes, if one has, for another process to take."""
        if (lease := self._leases.get(address)) is None or lease.ticket.length != length:
            return None
        lease.release.detach()
        return self._leases.pop(address).ticket

    def take_over(self, ticket: Ticket) -> Buffer:
        with self._locked():
            if self._table["claims"][ticket.slot] != ticket.claims:
                raise RuntimeError("A DataLoader worker has exited unexpectedly, and its batch is lost.")
            self._table["owner"][ticket.slot] = os.getpid()
        is_kept, buffer = len(self._leases) >= MOST_HELD, self._lease(ticket)
        return buffer.copy() if is_kept else buffer

    def _lease(self, ticket: Ticket) -> Buffer:
        if len(mapped := self._maps.get(ticket.slot, b"")) < ticket.length:
            mapped = self._maps[ticket.slot] = mmap.mmap(
                self._files[1], ticket.length, offset=ticket.slot * _SLOT_BYTES
            )
        # Every view of this array, and every tensor on one, keeps it alive.
        buffer = np.frombuffer(mapped, np.uint8, ticket.length)
        address = buffer.ctypes.data
        release = weakref.finalize(buffer, _release, weakref.ref(self), address, ticket.slot, os.getpid())
        release.atexit = False
        self._leases[address], self._kept.watched[address] = _Lease(ticket, release), buffer
        return buffer

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            self._kept.forget_ended()
            fcntl.lockf(self._files[0], fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.lockf(self._files[0], fcntl.LOCK_UN)


def _release(reference: "weakref.ref[BatchMemory]", address: int, slot: int, process: int) -> None:
    """The collector may call this at any moment, so it takes no lock."""
    if process == os.getpid() and (memory := reference()):
        del memory._leases[address]
        memory._table["owner"][slot] = 0


def _start_in_a_child() -> None:
    for memory in BatchMemory.by_name.values():
        memory._start_in_this_process()


os.register_at_fork(after_in_child=_start_in_a_child)
