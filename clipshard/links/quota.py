"""Holds a process's downloads to `max_downloads` and `download_disk_mb`."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from clipshard.settings.links import LinkSettings


class Quota:
    """The places and the bytes that downloads share. A download keeps both until its file is deleted."""

    def __init__(self, places: int, limit: int) -> None:
        self._places = threading.Semaphore(places)
        self._limit = limit
        self._changed = threading.Condition()
        self._held: dict[Share, int] = {}
        """Bytes by download, in the order of their first bytes."""
        self._waiting: list[Share] = []

    @contextmanager
    def share(self) -> Iterator["Share"]:
        """Wait for a place, and hold it."""
        share = Share(self)
        with self._places:
            try:
                yield share
            finally:
                with self._changed:
                    self._held.pop(share, None)
                    self._changed.notify_all()

    def reserve(self, share: "Share", size: int, timeout: float | None) -> bool:
        with self._changed:
            if size <= self._held.get(share, 0):
                return True
            self._waiting.append(share)
            self._changed.notify_all()
            try:
                if granted := self._changed.wait_for(lambda: self._may_hold(share, size), timeout):
                    self._held[share] = size
                return granted
            finally:
                self._waiting.remove(share)
                self._changed.notify_all()

    def _may_hold(self, share: "Share", size: int) -> bool:
        # Downloads that have begun go first, and then the others in turn, so that small files can't starve a large one.
        in_turn = [each for each in self._held if each in self._waiting] or self._waiting
        if share not in self._held and share is not in_turn[0]:
            return False
        if sum(self._held.values()) - self._held.get(share, 0) + size <= self._limit:
            return True
        # If all who hold bytes are waiting for more, none will ever be freed. So the oldest goes over the limit.
        return share is in_turn[0] and all(each in self._waiting for each in self._held)


class Share:
    """One download's part of a `Quota`."""

    def __init__(self, quota: Quota) -> None:
        self._quota = quota

    def reserve(self, size: int, timeout: float | None = None) -> bool:
        """Wait until this download may have `size` bytes on the disk in all. Return False if `timeout` came first."""
        return self._quota.reserve(self, size, timeout)


_quotas: dict[tuple[int, int], Quota] = {}


def quota_of(settings: LinkSettings) -> Quota:
    """Return the one `Quota` that this process has under these settings."""
    limits = (settings.max_downloads, settings.download_disk_mb * 1_000_000)
    return _quotas.setdefault(limits, Quota(*limits))


os.register_at_fork(after_in_child=_quotas.clear)  # The threads that hold shares do not exist in a child.
