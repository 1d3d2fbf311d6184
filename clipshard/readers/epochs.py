"""Knows which epoch a dataset is in, whether the user says so, or Accelerate does, or nobody."""

import ctypes
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from multiprocessing.sharedctypes import RawArray, RawValue
from typing import Any

from clipshard.readers.arguments import checked_seed
from clipshard.readers.loading import is_called_by_a_loader, is_called_by_accelerate, process_group

_UNSET = -1


class Epochs:
    """Lives in shared memory, so that it reaches a loader's persistent workers, and outlasts the other ones.

    Until an epoch is set, it counts the passes instead, with a counter for each of `size` records or workers.
    A copy that is not made for a new process goes its own way.
    """

    def __init__(self, size: int) -> None:
        self._epoch = RawValue(ctypes.c_int64, _UNSET)
        self._passes = RawArray(ctypes.c_uint16, size)
        self._group: tuple[int, int] | None = None
        self._is_fresh, self._lead = False, 0

    def get(self) -> int | None:
        return None if self._epoch.value == _UNSET else int(self._epoch.value)

    def set(self, epoch: int) -> None:
        """Accelerate sets its own count before each pass. That must not undo the user's, so it goes on from there."""
        epoch, is_users = checked_seed(epoch, "epoch"), not is_called_by_accelerate()
        if self._is_fresh and not is_users:
            self._lead = self._epoch.value - epoch
        self._epoch.value, self._is_fresh = epoch if is_users else max(epoch + self._lead, 0), is_users

    def count_pass(self, counter: int, number: int | None = None) -> int:
        """Return the number of the pass that begins, which is the one after this counter's last unless it is given."""
        number = self._passes[counter] if number is None else number
        self._passes[counter] = number + 1
        return number

    def of_item(self, number: int) -> int:
        """Return the epoch to draw an item for. With none set, each time that a loader fetches it is a new one."""
        if (epoch := self.get()) is not None or not is_called_by_a_loader():
            return epoch or 0
        rank, world_size = self._group or process_group() or (0, 1)
        return self.count_pass(number) * world_size + rank  # An item goes now to one rank and now to another.

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_epoch": self._epoch.value, "_passes": bytes(self._passes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        passes = RawArray(ctypes.c_uint16, len(state["_passes"]) // ctypes.sizeof(ctypes.c_uint16))
        ctypes.memmove(passes, state["_passes"], len(state["_passes"]))
        self.__dict__ = state | {"_epoch": RawValue(ctypes.c_int64, state["_epoch"]), "_passes": passes}


def _for_another_process(epochs: Epochs) -> Any:
    """Shared memory can go to a process only as that is started. A spawned worker has no process group to ask."""
    if get_spawning_popen() is None:
        return epochs.__reduce_ex__(2)
    return _sharing, (epochs.__dict__ | {"_group": epochs._group or process_group()},)


def _sharing(state: dict[str, Any]) -> Epochs:
    epochs = Epochs.__new__(Epochs)
    epochs.__dict__ = state
    return epochs


ForkingPickler.register(Epochs, _for_another_process)
