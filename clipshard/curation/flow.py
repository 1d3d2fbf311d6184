"""Optical flow between small grey pictures, which may be far apart."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.records.formats.base import Image

Floats = NDArray[np.float32]

_GOOD_LIKENESS = 0.95
_NO_SHIFT = np.zeros(2, np.float32)


@dataclass(frozen=True)
class Flow:
    """Where each pixel of one picture is in another."""

    shifts: Floats
    """As [height, width, (x, y)], in pixels."""
    likeness: float
    """The correlation of the two pictures, once they are aligned."""


class FlowFinder:
    """It keeps OpenCV's algorithm, which is costly to set up, and so serves one thread."""

    def __init__(self) -> None:
        self._algorithm = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._algorithm.setFinestScale(0)
        self._algorithm.setPatchSize(12)
        self._algorithm.setPatchStride(8)
        self._algorithm.setGradientDescentIterations(12)

    def find(self, one: Image, other: Image) -> Flow:
        # The algorithm follows only small steps, so a large step of the whole picture is found first.
        (x, y), _ = cv2.phaseCorrelate(one.astype(np.float32), other.astype(np.float32), _taper(*one.shape))
        if not 2 < max(abs(x), abs(y)) < max(one.shape):
            return self._from(one, other, _NO_SHIFT)
        far = self._from(one, other, np.array([round(x), round(y)], np.float32))
        if far.likeness >= _GOOD_LIKENESS:
            return far
        return max(self._from(one, other, _NO_SHIFT), far, key=lambda flow: flow.likeness)

    def _from(self, one: Image, other: Image, shift: Floats) -> Flow:
        start = aligned(other, shift).astype(np.uint8) if shift.any() else other
        shifts = np.asarray(self._algorithm.calc(one, start, None), np.float32)  # type: ignore[call-overload]
        if shift.any():
            shifts += shift
        return Flow(shifts, correlation(one, aligned(other, shifts)))


def correlation(one: Image | Floats, other: Image | Floats) -> float:
    """Return the correlation of two grey pictures, or 0 if one is plain."""
    (mean, spread), (other_mean, other_spread) = (np.ravel(cv2.meanStdDev(each)).tolist() for each in (one, other))
    if not spread * other_spread:
        return 0.0
    apart = cv2.norm(one, other, cv2.NORM_L2SQR) / one.size - (mean - other_mean) ** 2
    return float((spread**2 + other_spread**2 - apart) / (2 * spread * other_spread))


def aligned(picture: Image | Floats, shifts: Floats) -> Any:
    """Return the second picture of a flow with its parts moved to where the first has them."""
    places = _places(*picture.shape[:2]) + shifts
    no_second_map: Any = None  # The types of OpenCV 5.0 do not allow for that.
    return cv2.remap(picture, places, no_second_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(16)
def _places(height: int, width: int) -> Floats:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


@lru_cache(16)
def _taper(height: int, width: int) -> Floats:
    return np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
