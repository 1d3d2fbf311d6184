"""An order of any length that takes no memory, and of which every stretch lies evenly over the whole."""

import math
from itertools import count

_GOLDEN = (math.sqrt(5) - 1) / 2


def spread_step(total: int) -> int:
    """Return the step by which `number * step % total` goes through all numbers below `total` in such an order."""
    return next(step for step in count(round(total * _GOLDEN)) if math.gcd(step, total) == 1)
