"""The `normalize` argument."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clipshard.records.views import opencv

Normalize = str | tuple[float | Sequence[float], float | Sequence[float]] | None

_NAMED = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}


@dataclass(frozen=True)
class Normalization:
    """The mean and the standard deviation of red, green and blue, on a scale from 0 to 1."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def of(cls, normalize: Normalize) -> "Normalization | None":
        if normalize is None:
            return None
        try:
            pair = _NAMED[normalize.lower()] if isinstance(normalize, str) else normalize
            mean, deviation = (np.broadcast_to(np.asarray(values, float), 3) for values in pair)
            if not ((mean >= 0) & (mean <= 1) & (deviation > 0) & (deviation <= 1)).all():
                raise ValueError
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                "'imagenet', 'clip' or (mean, deviation), each one number or three on a scale from 0 to 1, with "
                "deviations above 0"
            ) from None
        return cls(tuple(mean.tolist()), tuple(deviation.tolist()))

    @cached_property
    def _levels(self) -> NDArray[np.float32]:
        """The value of each byte in each colour."""
        levels = np.divide(np.arange(256, dtype=np.uint8)[:, None, None], 255, dtype=np.float32)
        return np.asarray((levels - np.array(self.mean, np.float32)) / np.array(self.deviation, np.float32))

    def apply(self, image: NDArray[np.uint8], into: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Return an RGB image of [height, width, 3] as float32. `into` is a contiguous array for the result."""
        return np.asarray(opencv().LUT(image, self._levels, into))
