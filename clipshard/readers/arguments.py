"""Checks the readers' arguments with the settings' own parsers."""

from clipshard.errors import UsageError
from clipshard.settings.field import Parser, T, whole


def checked(name: str, value: object, parse: Parser[T]) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name} must be {error}, not {value!r}.") from None


def positive(name: str, value: object) -> int:
    return checked(name, value, whole(1))


def checked_seed(seed: object) -> int:
    return checked("seed", seed, whole(0, 2**63 - 1))


def checked_epoch(epoch: object) -> int:
    return checked("epoch", epoch, whole(0, 2**63 - 1))


def position(index: int, length: int) -> int:
    """Return a sequence's index as a number from 0, or raise IndexError."""
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for {length:,} items")
    return index % length
