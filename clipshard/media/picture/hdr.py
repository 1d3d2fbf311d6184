"""Tone-maps HDR to what an ordinary screen shows.

Light comes from the curves of ITU-R BT.2100. Reference white (203 nits, BT.2408) is the screen's peak, and the
highlights up to 1,000 nits roll off below it on BT.2390's curve. FFmpeg's scaler either clips them or darkens
the whole picture, and takes seconds to set up.
"""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.media.picture.geometry import Image

PQ, HLG = 16, 18
BT709_PRIMARIES = 1

_Floats = NDArray[np.float64]
_WHITE, _PEAK = 203.0, 1000.0
_STEPS = 65535
_BT2020_LUMA = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128


def _pq_to_nits(signal: _Floats) -> _Floats:
    root = signal ** (1 / _M2)
    return 10000 * (np.maximum(root - _C1, 0) / (_C2 - _C3 * root)) ** (1 / _M1)


def _nits_to_pq(nits: _Floats) -> _Floats:
    power = (nits / 10000) ** _M1
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """Return each 16-bit level's light, with the peak as 1."""
    signal = np.linspace(0, 1, _STEPS + 1)
    if transfer == PQ:
        return (_pq_to_nits(signal) / _PEAK).astype(np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)


@cache
def _rolled_off() -> NDArray[np.float32]:
    """Return the screen's light, with white as 1, for light from none to the peak."""
    white, peak = _nits_to_pq(np.array([_WHITE, _PEAK]))
    signal, top = _nits_to_pq(np.linspace(0, _PEAK, _STEPS + 1)) / peak, white / peak
    knee = 1.5 * top - 0.5
    t = (signal - knee) / (1 - knee)
    curve = (2 * t**3 - 3 * t**2 + 1) * knee + (t**3 - 2 * t**2 + t) * (1 - knee) + (3 * t**2 - 2 * t**3) * top
    return (_pq_to_nits(np.where(t > 0, curve, signal) * peak) / _WHITE).astype(np.float32)


def tone_map(image: NDArray[np.uint16], transfer: int, primaries: int) -> Image:
    """Turn 16-bit HDR RGB into 8-bit BT.709 RGB."""
    light = _light(transfer)[image]
    if transfer == HLG:
        light *= cv2.pow(cv2.transform(light, _BT2020_LUMA), 0.2).reshape(*light.shape[:2], 1)
    if primaries != BT709_PRIMARIES:
        light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0, dtype=np.float32)
    # One gain for all three channels, set by the brightest, keeps the hue.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], 1 / _STEPS))
    step = np.rint(np.minimum(brightest, 1) * _STEPS).astype(np.intp)
    light *= (_rolled_off()[step] / brightest)[..., None]
    return cast(Image, cv2.convertScaleAbs(cv2.pow(light, 1 / 2.4), alpha=255))
