"""Converts scaled YUV planes to JPEG's colours: the BT.601 matrix, at full range."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.media.picture.geometry import Image

_BT601 = (0.299, 0.114)
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 2: _BT601, 4: (0.30, 0.11), 5: _BT601, 6: _BT601, 7: (0.212, 0.087),
                9: (0.2627, 0.0593)}  # fmt: skip
"""The weights of red and blue, by FFmpeg's number for the matrix. Untagged video (2) is BT.601."""


def _from_rgb(red: float, blue: float) -> NDArray[np.float64]:
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])


@cache
def _conversion(matrix: int, full_range: bool) -> list[list[float]]:
    """Return the affine map from a source's Y, U and V to JPEG's, a row a plane."""
    gains = np.ones(3) if full_range else 255 / np.array([219, 224, 224])
    linear = _from_rgb(*_BT601) @ np.linalg.inv(_from_rgb(*LUMA_WEIGHTS[matrix])) * gains
    offsets = np.array([0, 128, 128]) - linear @ np.array([0 if full_range else 16, 128, 128])
    return cast(list[list[float]], np.column_stack([linear, offsets]).round(9).tolist())


def to_jpeg_colours(planes: list[Image], matrix: int, full_range: bool) -> list[Image]:
    """Convert planes at their small size. FFmpeg's scaler would go by way of RGB, at thrice the cost."""
    y, u, v = planes
    to_y, to_u, to_v = _conversion(matrix, full_range)
    if LUMA_WEIGHTS[matrix] == _BT601:
        if full_range:
            return planes
        luma = cv2.addWeighted(y, to_y[0], y, 0, to_y[3])
    else:
        # The colour's share of the luma stays within 50 levels of zero, so half levels of it fit into a byte.
        tint = cv2.addWeighted(u, 2 * to_y[1], v, 2 * to_y[2], 128 - 256 * (to_y[1] + to_y[2]))
        tint = cv2.resize(tint, y.shape[::-1], interpolation=cv2.INTER_LINEAR)
        luma = cv2.addWeighted(y, to_y[0], tint, 0.5, to_y[3] + 128 * (to_y[1] + to_y[2]) - 64)
    return cast(list[Image], [luma, *(cv2.addWeighted(u, row[1], v, row[2], row[3]) for row in (to_u, to_v))])
