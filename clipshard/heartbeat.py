"""Signs of life from long work, for whoever watches this process for a hang."""

import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto

LOADING = 5
"""The timeouts that a function's import may take, since it may load a model."""
SIGN = struct.Struct("d?")
"""The last sign of life, as a file has it: when it was given, and whether it was WAITING_FOR_STORAGE."""
_INTERVAL = 0.1


class Message(Enum):
    """What a decoder process tells the process that started it. The first two are signs, and the others are sent."""

    WORKING = auto()
    WAITING_FOR_STORAGE = auto()
    CALLING = auto()
    RESULT = auto()
    DONE = auto()
    ERROR = auto()


@dataclass(frozen=True)
class FunctionCall:
    name: str
    timeouts: int
    """How many times `decoder_timeout` it may take."""
    clip: object
    """Says which clip it is for, in a task that has several."""


listeners: list[Callable[[tuple[Message, object]], None]] = []
_last = 0.0


def tell(message: Message, value: object = None) -> None:
    for listener in listeners:
        listener((message, value))


def beat() -> None:
    """Say that a packet or a frame is done."""
    global _last
    if listeners and (now := time.monotonic()) - _last > _INTERVAL:
        _last = now
        tell(Message.WORKING)


def still_waiting() -> None:
    """Say, inside `waiting_for_storage`, that the storage is still answering."""
    tell(Message.WAITING_FOR_STORAGE)


@contextmanager
def waiting_for_storage() -> Iterator[None]:
    """Mark a wait that must not be blamed on the video."""
    still_waiting()
    try:
        yield
    finally:
        tell(Message.WORKING)


@contextmanager
def running_function(name: str, timeouts: int = 1, clip: object = None) -> Iterator[None]:
    """Mark work of the user's, so that a hang or an exit in it is blamed on the function and on one clip alone."""
    tell(Message.CALLING, FunctionCall(name, timeouts, clip))
    try:
        yield
    finally:
        tell(Message.CALLING)
