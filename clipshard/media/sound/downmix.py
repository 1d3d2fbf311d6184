"""Makes stereo of any channels, or one channel of several: their mean, less any that would cancel another.

A swapped wire or a badly placed microphone puts two channels out of phase, and their mean is then nearly silent.
Leaving one out mends that whatever the cause, while turning it over would cancel whatever the two have in phase.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from clipshard.media.sound.resampling import Sound

_Windows = NDArray[np.bool_]

BLOCK = 2**18
"""Samples that are mixed together. It takes some seconds to tell channels that cancel from ordinary stereo."""
_FRONT = {"FL": (1, 0), "FR": (0, 1), "DL": (1, 0), "DR": (0, 1)}
_HALF_POWER = 0.5**0.5
_WINDOWS_A_SECOND = 10
_OPPOSED = 0.5
"""Two channels cancel if their sum has less than this share of the energy that unrelated ones would give."""
_BRIEFLY_OPPOSED, _BRIEF_WINDOWS = 0.1, 5
"""The share for a stretch of so many windows. Ordinary stereo often falls below the other for a moment."""
_AUDIBLE = 1e-7
"""The mean square of sound at -70 dB."""


def to_stereo(channels: list[Sound], names: list[str]) -> Sound:
    """Take the channels with FFmpeg's names for them. Those in the centre or behind count at half their power."""
    if len(channels) <= 2 and not any(name.startswith("LFE") for name in names):
        return np.stack([channels[0], channels[-1]], axis=1)
    weights = np.array([_side_weights(name, number) for number, name in enumerate(names)], np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        mixed: Sound = np.einsum("cs,ck->sk", channels, weights / (weights.sum(axis=0).max() or 1), order="C")
    return mixed


def _side_weights(name: str, number: int) -> tuple[float, float]:
    if name.startswith("LFE"):
        return 0, 0
    if name in _FRONT:
        return _FRONT[name]
    if name.endswith(("L", "LC", "R", "RC")):
        return (_HALF_POWER, 0) if name.endswith(("L", "LC")) else (0, _HALF_POWER)
    # Channels with no stated place, as a field recorder has, go left and right by turns.
    return (_HALF_POWER, _HALF_POWER) if name.endswith("C") else (1 - number % 2, number % 2)


def mono_of(stereo: Sound, rate: int) -> Sound:
    if not len(stereo):
        return stereo[:, 0]
    blocks = np.array_split(stereo, max(1, len(stereo) // BLOCK))
    return np.concatenate([downmix(list(np.ascontiguousarray(block.T)), rate)[0] for block in blocks])


def downmix(channels: list[Sound], rate: int) -> tuple[Sound, bool]:
    """Return the mix of a few seconds, and whether a channel was left out of any of it."""
    width = min(len(channels[0]), max(1, rate // _WINDOWS_A_SECOND))
    with np.errstate(invalid="ignore", over="ignore"):
        present = _presence(channels, width)
        if present.all():
            total: Sound = sum(channels[2:], channels[0] + channels[1])
            total *= np.float32(1 / len(channels))
            return total, False
        # The weights glide from one window's middle to the next, so that a change does not click.
        places, middles = np.arange(len(channels[0])), (np.arange(present.shape[1]) + 0.5) * width
        total = np.zeros(len(places), np.float32)
        for channel, weights in zip(channels, present / present.sum(axis=0), strict=True):
            total += channel * np.interp(places, middles, weights).astype(np.float32)
        return total, True


def _presence(channels: list[Sound], width: int) -> _Windows:
    """Return for each channel and window whether the channel is in the mix."""
    windows = [channel[: len(channel) // width * width].reshape(-1, width) for channel in channels]
    energies = [_products(each, each) for each in windows]
    totals = [float(energy.sum()) for energy in energies]
    # The earlier channel stays unless it is much the quieter, so that all clips of a source keep the same one.
    order = sorted(range(len(channels)), key=lambda number: totals[number] < max(totals) / 2)
    present = np.ones((len(channels), len(windows[0])), bool)
    for kept, other in combinations(order, 2):
        apart = energies[kept] + energies[other]
        summed = apart + 2 * _products(windows[kept], windows[other])
        present[other] &= ~(present[kept] & _cancelling(apart, summed, _AUDIBLE * width))
    return present


def _cancelling(apart: Sound, summed: Sound, audible: float) -> _Windows:
    if apart.max() > audible and summed.sum() < _OPPOSED * apart.sum():
        return np.ones(len(apart), bool)
    opposed = (apart > audible) & (summed < _BRIEFLY_OPPOSED * apart)
    found = np.zeros(len(apart), bool)
    for first, stop in np.flatnonzero(np.diff(opposed, prepend=False, append=False)).reshape(-1, 2):
        if stop - first >= _BRIEF_WINDOWS:
            found[max(0, first - 2) : stop + 2] = True  # One window in which it begins, and one to glide in.
    return found


def _products(one: Sound, other: Sound) -> Sound:
    products: Sound = np.einsum("ij,ij->i", one, other)  # `dot` would wake BLAS's threads.
    return products
