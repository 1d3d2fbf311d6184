"""Tries again after transient errors, for buckets and links alike."""

import random
import time
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from time import sleep as sleep
from typing import TypeVar

T = TypeVar("T")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
LONGEST_RETRY_AFTER = 120.0


class TransientError(Exception):
    """A fault that may be gone at the next try. Its text is fit to show."""

    def __init__(self, cause: str, retry_after: str | None = None, status: int | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.asks_to_slow_down = status == 429 or (status == 503 and retry_after is not None)
        self.made_progress = False
        """The try got part of the work done for good, so it does not count."""
        self.host_pauses = False
        """The next request to this host will wait, whoever makes it, so `retrying` need not."""


def is_transient_status(status: int) -> bool:
    """Tell whether an HTTP status is worth another try."""
    return status in (408, 425, 429) or (status >= 500 and status not in (501, 505))


def retrying(action: Callable[[], T], retries: int, give_up: Callable[[str], Exception]) -> T:
    """Return `action()`. After a TransientError pause and try again, and in the end raise `give_up(cause)`."""
    failures = 0
    while True:
        try:
            return action()
        except TransientError as fault:
            failures = 1 if fault.made_progress else failures + 1
            cause, pause = str(fault), 0 if fault.host_pauses else pause_after(failures, fault.retry_after)
        # Raised out here, it has no chained exception that could quote a signed link.
        if failures > retries:
            raise give_up(f"{cause} (tried {failures} times)" if retries else cause)
        if pause:
            sleep(pause)


def pause_after(failures: int, retry_after: str | None) -> float:
    """Return the seconds to wait after so many failures in a row, and at least what a Retry-After header asks."""
    doubled = min(FIRST_PAUSE * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)
    # The jitter keeps workers that failed together from coming back together.
    return max(_asked_pause(retry_after), doubled * random.uniform(0.75, 1))


def _asked_pause(retry_after: str | None) -> float:
    if not retry_after:
        return 0
    try:
        if retry_after.strip().replace(".", "", 1).isdecimal():
            seconds = float(retry_after)
        else:
            when = parsedate_to_datetime(retry_after)
            seconds = when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(seconds, LONGEST_RETRY_AFTER)
