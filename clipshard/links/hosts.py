"""What a process knows of each host, so that all of its links spare a host that is busy or down.

A host goes through three stages while nothing that is asked of it succeeds. Any success takes it back to the start.

1. **Backed off**, after a 429 or after failures of several links in a row. One request is made at a time, with a
   growing pause before each, and all other links wait.
2. **Down**, once those pauses are used up. Each further link gets one try, with no pause.
3. **Given up**, once `max_host_failures` links have failed. Most links fail without a request. Ever fewer of them,
   and at least one every half minute, are still tried, in case the host is back.
"""

import math
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from clipshard.errors import Reason, VideoError
from clipshard.links.address import host_name
from clipshard.settings.links import LinkSettings
from clipshard.storage import retry
from clipshard.storage.retry import TransientError

SEVERAL_LINKS = 8
"""Fewer failures in a row may be the fault of the links, and not of their host."""
_PAUSES_FOR_A_STRANGER, _PAUSES_FOR_A_HOST_THAT_WORKED = 4, 8
"""These come to about 7 and 80 seconds. A host that has worked is likely to come back."""
_LONGEST_WITHOUT_A_TRY = 30.0
_REGAINED_BY_A_SUCCESS = 0.05
_YOUTUBE = re.compile(r"(.*\.)?(youtube(-nocookie)?\.com|youtu\.be)")
_YOUTUBE_PAUSE = 12.0
"""YouTube blocks an address that asks for more than about 300 videos an hour."""


@dataclass
class _Trouble:
    """What has gone wrong since the host's last success."""

    failures: Counter[object] = field(default_factory=Counter)
    """The number of failed requests, by link."""
    cause: str = ""
    last_failure: float = 0.0
    is_backed_off: bool = False
    pauses: int = 0
    links_to_skip: int = 0
    next_gap: int = 1


class Host:
    """One host's limits and health. All methods are safe to call from several threads."""

    def __init__(self, name: str, settings: LinkSettings) -> None:
        self._name = name
        self._most_links = settings.max_downloads_per_host
        self._most_failures = settings.max_host_failures
        usual_pause = _YOUTUBE_PAUSE if _YOUTUBE.fullmatch(name) else 0
        self._link_pause = float(usual_pause if settings.download_pause is None else settings.download_pause)
        self._starting, self._last_start = threading.Lock(), -math.inf
        self._changed = threading.Condition()
        self._links = self._requests = 0
        self._most_requests = float(self._most_links)
        self._owed_pause, self._owed_until, self._is_pausing = 0.0, 0.0, False
        self._trouble = _Trouble()
        self.good_link: str | None = None
        """The last link that worked. Asking for it again tells a broken host from broken links."""

    @property
    def _is_down(self) -> bool:
        patience = _PAUSES_FOR_A_HOST_THAT_WORKED if self.good_link else _PAUSES_FOR_A_STRANGER
        return self._trouble.pauses >= patience and len(self._trouble.failures) >= SEVERAL_LINKS

    @property
    def is_doubtful(self) -> bool:
        """Tell whether the failure of one more link would make it several."""
        return len(self._trouble.failures) + 1 >= SEVERAL_LINKS

    @contextmanager
    def visit(self) -> Iterator[None]:
        """Wait for one link's turn, and hold it. Raise VideoError if the host is given up."""
        with self._changed:
            self._changed.wait_for(lambda: self._links < (1 if self._is_down else self._most_links))
            if self._is_down and len(self._trouble.failures) >= self._most_failures:
                self._skip_most_links()
            self._links += 1
        try:
            yield
        finally:
            with self._changed:
                self._links -= 1
                self._changed.notify_all()

    def _skip_most_links(self) -> None:
        trouble = self._trouble
        if trouble.links_to_skip and monotonic() - trouble.last_failure < _LONGEST_WITHOUT_A_TRY:
            trouble.links_to_skip -= 1
            raise VideoError(
                Reason.DOWNLOAD_FAILED,
                f"it was not tried, because {self._name} has failed for max_host_failures ({self._most_failures}) "
                f"links in a row, the last with: {trouble.cause}",
            )
        trouble.links_to_skip, trouble.next_gap = trouble.next_gap, 2 * trouble.next_gap

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Wait out `download_pause`. The next pause counts from the end of the block."""
        with self._starting:
            if (left := self._last_start + self._link_pause - monotonic()) > 0:
                retry.sleep(left)
            yield
            self._last_start = monotonic()

    @contextmanager
    def request(self, link: object) -> Iterator[None]:
        """Wait until a request may be made for `link`, which is anything that tells links apart, and note its fault."""
        with self._changed:
            self._changed.wait_for(self._has_room)
            trouble = self._trouble
            if self._is_down and link in trouble.failures:
                raise VideoError(Reason.DOWNLOAD_FAILED, f"{trouble.cause} ({self._name} keeps failing)")
            was_backed_off = trouble.is_backed_off
            left = 0 if self._is_down else self._owed_until - monotonic()
            pause = min(self._owed_pause, math.ceil(left)) if left > 0 else 0
            self._owed_pause, self._owed_until, self._is_pausing = 0.0, 0.0, pause > 0
            self._requests += 1
        try:
            if pause:
                self._pause(pause)
            yield
        except TransientError as fault:
            self._failed(link, fault, was_backed_off)
            raise
        finally:
            with self._changed:
                self._requests -= 1
                self._changed.notify_all()

    def succeeded(self, good_link: str | None = None) -> None:
        """Note an answer that is no transient error. A 404 counts too, though its link is not a good one."""
        with self._changed:
            self._trouble, self.good_link = _Trouble(), good_link or self.good_link
            self._most_requests = min(self._most_requests + _REGAINED_BY_A_SUCCESS, self._most_links)
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return not self._is_pausing and self._requests < (
            1 if self._trouble.is_backed_off else int(self._most_requests)
        )

    def _pause(self, seconds: float) -> None:
        try:
            retry.sleep(seconds)
        finally:
            with self._changed:
                self._is_pausing = False
                self._changed.notify_all()

    def _failed(self, link: object, fault: TransientError, was_backed_off: bool) -> None:
        with self._changed:
            trouble = self._trouble
            trouble.failures[link] += 1
            trouble.cause, trouble.last_failure = str(fault), monotonic()
            if fault.asks_to_slow_down:
                self._most_requests = max(1.0, min(self._most_requests, self._requests) - 1)
            elif len(trouble.failures) < SEVERAL_LINKS:
                return
            trouble.is_backed_off = fault.host_pauses = True
            trouble.pauses += was_backed_off  # Requests that were under way together make one pause.
            pause = retry.pause_after(max(trouble.pauses + 1, trouble.failures[link]), fault.retry_after)
            if monotonic() + pause > self._owed_until:
                self._owed_pause, self._owed_until = pause, monotonic() + pause


_hosts: dict[tuple[object, ...], Host] = {}


def host_of(link: str, settings: LinkSettings) -> Host:
    """Return the one `Host` that this process has for a link's server, under these settings."""
    name = host_name(link)
    name = "youtube.com" if _YOUTUBE.fullmatch(name) else name
    key = (name, settings.max_downloads_per_host, settings.max_host_failures, settings.download_pause)
    return _hosts.get(key) or _hosts.setdefault(key, Host(name, settings))


def forget_hosts() -> None:
    """Give every host a fresh start, as each build should."""
    _hosts.clear()


os.register_at_fork(after_in_child=forget_hosts)  # The threads that hold turns do not exist in a child.
