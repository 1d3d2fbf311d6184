"""Tells test patterns from footage."""

import cv2
import numpy as np

from clipshard.records.formats.base import Image

_LEAST_SATURATION, _LEAST_VALUE, _HUE_REACH = 200, 140, 6
"""In OpenCV's units, of which 30 lie between one pure hue and the next. The reach allows for a wrong colour matrix."""
_LEAST_HUES, _LEAST_SHARE = 5, 0.02


def colour_bar_share(image: Image) -> float:
    """Return the share of a picture that is pure red, yellow, green, cyan, blue or magenta, if it has five of them."""
    hue, saturation, value = cv2.split(cv2.cvtColor(np.ascontiguousarray(image[::4, ::4]), cv2.COLOR_RGB2HSV))
    nearest, off = np.divmod(hue[(saturation >= _LEAST_SATURATION) & (value >= _LEAST_VALUE)] + _HUE_REACH, 30)
    shares = np.bincount(nearest[off <= 2 * _HUE_REACH] % 6, minlength=6) / hue.size
    return float(shares.sum()) if np.count_nonzero(shares >= _LEAST_SHARE) >= _LEAST_HUES else 0.0
