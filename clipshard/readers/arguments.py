"""Checks the readers' arguments with the settings' own parsers."""

import operator
from typing import SupportsIndex

from clipshard.settings.field import checked, whole


def positive(name: str, value: object) -> int:
    return checked(name, value, whole(1))


def checked_seed(seed: object, name: str = "seed") -> int:
    return checked(name, seed, whole(0, 2**63 - 1))


def position(given: SupportsIndex, length: int) -> int:
    """Return a sequence's index as a number from 0, or raise IndexError."""
    if not -length <= (index := operator.index(given)) < length:
        raise IndexError(f"index {index} is out of range for {length:,} items")
    return index % length
