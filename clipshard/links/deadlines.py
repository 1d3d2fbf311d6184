"""Gives up on a server that drips. A socket's own time-out starts afresh at each byte, so a drip never meets it."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import requests
import urllib3

PACE = 64_000
"""So many bytes of a body must arrive within each time-out."""


def headers_within(seconds: float, send: Callable[[], requests.Response]) -> requests.Response:
    """Return `send()`, or raise requests.Timeout.

    No socket is at hand until the headers are in. So the request is made on a thread, which is left if it is late.
    """
    outcome: Future[requests.Response] = Future()

    def work() -> None:
        try:
            outcome.set_result(send())
        except BaseException as error:  # noqa: BLE001 - The caller raises it.
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError as late:
        outcome.add_done_callback(_discard)
        raise requests.Timeout from late


def _discard(outcome: Future[requests.Response]) -> None:
    if outcome.exception() is None:
        outcome.result().close()


@contextmanager
def paced(body: urllib3.BaseHTTPResponse, seconds: float) -> Iterator[Callable[[int], bytes]]:
    """Yield a function that reads up to `PACE` bytes of `body`, and raises requests.Timeout if that takes `seconds`."""
    finished, late = threading.Event(), threading.Event()
    deadline: float | None = None

    def watch() -> None:
        while not finished.wait(seconds / 4):
            if (due := deadline) is not None and time.monotonic() > due:
                late.set()
                with suppress(OSError, RuntimeError, ValueError):  # The body has just ended.
                    body.shutdown()

    def read(count: int) -> bytes:
        nonlocal deadline
        deadline = time.monotonic() + seconds
        try:
            return body.read(count, decode_content=True)
        finally:
            deadline = None
            if late.is_set():  # To the read, the shutdown looked like the body's end or like a cut.
                raise requests.Timeout from TimeoutError()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield read
    finally:
        finished.set()
