"""Signs of life from long work, for whoever watches this process for a hang."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

LOADING = 5
"""The timeouts that a function's import may take, since it may load a model."""
_INTERVAL = 0.1
_listener: Callable[[bool], None] | None = None
_last = 0.0


@dataclass(frozen=True)
class FunctionCall:
    name: str
    timeouts: int
    """How many times `decoder_timeout` it may take."""
    clip: object
    """Says which clip it is for, in a task that has several."""


_on_call: Callable[[FunctionCall | None], None] | None = None


def listen(listener: Callable[[bool], None], on_call: Callable[[FunctionCall | None], None]) -> None:
    """Have `listener` called on progress, with whether the wait that follows is the storage's.

    `on_call` hears when a function of the user's is called, and gets None when that has returned.
    """
    global _listener, _on_call
    _listener, _on_call = listener, on_call


def beat() -> None:
    """Say that a packet or a frame is done."""
    global _last
    if _listener and (now := time.monotonic()) - _last > _INTERVAL:
        _last = now
        _listener(False)


def still_waiting() -> None:
    """Say, inside `waiting_for_storage`, that the storage is still answering."""
    if _listener:
        _listener(True)


@contextmanager
def waiting_for_storage() -> Iterator[None]:
    """Mark a wait that must not be blamed on the video."""
    if _listener:
        _listener(True)
    try:
        yield
    finally:
        if _listener:
            _listener(False)


@contextmanager
def running_function(name: str, timeouts: int = 1, clip: object = None) -> Iterator[None]:
    """Mark work of the user's, so that a hang or an exit in it is blamed on the function and on one clip alone."""
    if _on_call:
        _on_call(FunctionCall(name, timeouts, clip))
    try:
        yield
    finally:
        if _on_call:
            _on_call(None)
