"""Tells whether two clips sound the same, bar recoding and loudness."""

import numpy as np

from clipshard.records.formats.base import Sound

_SILENCE = 1e-6
"""The power of -60 dB."""
_MOST_SHIFT, _WINDOW, _ALIGNED = 0.3, 0.25, 20.0
"""In seconds: how far the sound may be from the picture's delay, and the stretches that are compared and aligned."""
_EDGE = 0.15
"""The seconds at each end that an encoder may have padded or faded."""
_MOST_ERROR, _QUIET = 0.15, 0.02
"""The share of a stretch's power that may differ. One that is quiet counts as having this share of the mean power."""


def sound_alike(one: Sound | None, other: Sound | None, rate: int, delay: float) -> bool:
    """`one` begins about `delay` seconds into the other. No sound is the same as silence."""
    window = max(round(_WINDOW * rate), 1)
    if one is None or other is None or not (len(one) and len(other)):
        return all(each is None or _is_silent(each, window) for each in (one, other))
    shift = _best_shift(one, other, round(delay * rate), rate)
    one, other = one[max(-shift, 0) :], other[max(shift, 0) :]
    length = min(len(one), len(other))
    edge = min(round(_EDGE * rate), length // 10)
    one, other = one[edge : length - edge], other[edge : length - edge]
    if (is_silent := _is_silent(one, window)) | (is_other_silent := _is_silent(other, window)):
        return is_silent and is_other_silent
    other = other * np.float32(np.dot(one, other) / np.dot(other, other))
    powers = _powers(one, window)
    return bool((_powers(one - other, window) <= _MOST_ERROR * np.maximum(powers, _QUIET * powers.mean())).all())


def _is_silent(sound: Sound, window: int) -> bool:
    return not len(sound) or bool(_powers(sound, window).max() < _SILENCE)


def _powers(sound: Sound, window: int) -> Sound:
    parts = np.array_split(sound, max(len(sound) // window, 1))
    return np.array([np.dot(part, part) / len(part) for part in parts], np.float32)


def _best_shift(one: Sound, other: Sound, rough: int, rate: int) -> int:
    """Return the place in the other of the one's first sample, by the stretch around the one's loudest."""
    reach, length = round(_MOST_SHIFT * rate), round(_ALIGNED * rate)
    first = max(int(np.abs(one).argmax()) - length // 2, 0)
    part = one[first : first + length]
    places = np.arange(first + rough - reach, first + rough + reach + len(part))
    around = np.where((places >= 0) & (places < len(other)), other.take(places, mode="clip"), 0)
    size = 2 ** len(around).bit_length()
    products = np.fft.irfft(np.fft.rfft(around, size) * np.fft.rfft(part, size).conj(), size)
    return rough - reach + int(products[: 2 * reach + 1].argmax())
