"""What a decoder process tells the process that started it."""

from enum import Enum, auto


class Message(Enum):
    """Each is sent as a pair, with a value or None."""

    WORKING = auto()
    WAITING_FOR_STORAGE = auto()
    CALLING = auto()
    RESULT = auto()
    DONE = auto()
    ERROR = auto()
