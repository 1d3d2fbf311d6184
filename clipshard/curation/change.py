"""Measures how much a small part of a picture changes, as it does where a person acts before a fixed camera."""

import numpy as np
from numpy.typing import NDArray

from clipshard.records.formats.base import Image

_BUSIEST, _CALMEST = 99, 10
"""Percentiles. A clock in a corner is smaller than the first hundredth. The calm parts show what grain there is."""


class ChangeMeter:
    """Takes a clip's grey frames."""

    def __init__(self) -> None:
        self._count = 0
        self._sums: NDArray[np.float64] = np.zeros((2, 1, 1))

    def add(self, grey: Image) -> None:
        levels = grey - grey.mean()  # Flicker is no change.
        self._sums, self._count = self._sums + np.stack([levels, levels * levels]), self._count + 1

    def local_change(self) -> float:
        """Return the standard deviation over time of the busiest pixels, less twice that of the calm ones."""
        mean, square = self._sums / max(self._count, 1)
        busiest, calmest = np.percentile(np.sqrt(np.maximum(square - mean * mean, 0)), [_BUSIEST, _CALMEST])
        return max(float(busiest - 2 * calmest), 0.0)
