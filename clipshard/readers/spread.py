"""An order of any length that takes no memory, and of which every stretch lies evenly over the whole."""

import math
from itertools import count

import xxhash

_GOLDEN = (math.sqrt(5) - 1) / 2


def spread_step(total: int) -> int:
    """Return the step by which `number * step % total` goes through all numbers below `total` in such an order."""
    return next(step for step in count(round(total * _GOLDEN)) if math.gcd(step, total) == 1)


def spread_start(lap: int, total: int) -> int:
    """Return where that order begins in each lap, such that no pattern of laps keeps to some of the starts."""
    return xxhash.xxh3_64_intdigest(str(lap).encode()) % total if lap else 0
