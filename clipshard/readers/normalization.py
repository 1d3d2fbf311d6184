"""The `normalize` argument."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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

    def apply(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return an RGB image of [height, width, 3] as float32."""
        height, width, _ = image.shape
        # NumPy is several times as fast along whole rows as along three channels at a time.
        rows: NDArray[np.float32] = np.divide(image.reshape(height, width * 3), 255, dtype=np.float32)
        rows -= np.tile(np.array(self.mean, np.float32), width)
        rows /= np.tile(np.array(self.deviation, np.float32), width)
        return rows.reshape(image.shape)
