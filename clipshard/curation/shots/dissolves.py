"""Finds dissolves, in three stages.

1. Two pictures that are laid over each other hide each other's detail, so through a dissolve the amount of detail dips
   along a parabola, however the pictures move. Each stretch that fits its parabola is a candidate.
2. Blur and motion can dip too. A candidate must also end on another picture than it began with, and the points of the
   scene must drift from the one to the other (see `Comparer.drift`).
3. The dissolve reaches as far to each side as that drift goes on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.shots.compare import FrameComparer
from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence, Transition

_HALF_LENGTHS = (2, 3, 5, 8, 12, 18, 26, 38)
"""In steps, so candidates last from 0.16 to 3 seconds."""
_FARTHEST_STEPS = 45
_LEAST_FIT = 0.25
_LEAST_LEVELS, _LEAST_CHANGE = 3, 0.55
_MOTION_DRIFT = 0.27
"""Lively motion alone may seem to drift by this much."""
_MOST_BEND = 0.7
"""How far the middle frame may be from the mean of the ends, as a share of the difference between the ends."""
_CHANGE_WEIGHT, _FIT_WEIGHT, _LEAST_EVIDENCE = 0.3, 0.22, 0.77
"""The evidence is the share of the change that is drift, plus these weights of the change and of the fit."""


@dataclass(frozen=True)
class _Candidate:
    middle: int
    half_length: int
    fit: float


def find_dissolves(
    sequence: ThumbnailSequence, comparer: FrameComparer, others: Sequence[Transition], sensitivity: float
) -> Iterator[Transition]:
    """Yield the dissolves that lie between the cuts and fades in `others`."""
    # Two steps are of one piece if their numbers here are equal.
    breaks = np.zeros(len(sequence.steps) + 1, np.int64)
    for other in others:
        if other.kind != "blank":
            first, stop = np.searchsorted(sequence.step_times_us, (other.start_us, other.end_us))
            breaks[first : max(stop, first + 1)] = 1
    pieces = breaks[:-1].cumsum()
    for candidate in _candidates(sequence, pieces):
        if found := _confirmed(sequence, comparer, pieces, candidate, _LEAST_EVIDENCE / sensitivity**0.2):
            yield found


def _candidates(sequence: ThumbnailSequence, pieces: NDArray[np.int64]) -> Iterator[_Candidate]:
    """Yield the stretches that fit best of those of about their place and length, and hold no far better one."""
    detail = np.empty((len(sequence.steps), HEIGHT * WIDTH), np.float32)
    for image, frame in zip(detail, sequence.steps, strict=True):
        grey = sequence.frames[frame, 0]
        np.subtract(grey, cv2.boxFilter(grey, cv2.CV_32F, (9, 9)), out=image.reshape(HEIGHT, WIDTH))
    energy = np.vecdot(detail, detail) / detail.shape[1]
    fits = np.zeros((len(_HALF_LENGTHS), len(detail)))
    for row, half in zip(fits, _HALF_LENGTHS, strict=True):
        if len(detail) > 2 * half:
            row[half:-half] = _fit(detail, energy, 2 * half) * (pieces[: -2 * half] == pieces[2 * half :])
    for scale, middle in np.argwhere(fits > _LEAST_FIT).tolist():
        half = _HALF_LENGTHS[scale]
        near = fits[max(0, scale - 1) : scale + 2, max(0, middle - half // 2 - 1) : middle + half // 2 + 2]
        within = fits[: scale + 1, middle - half : middle + half + 1]
        if fits[scale, middle] == near.max() and fits[scale, middle] > within.max() - 0.2:
            yield _Candidate(middle, half, float(fits[scale, middle]))


def _fit(detail: NDArray[np.float32], energy: NDArray[np.float32], length: int) -> NDArray[np.float32]:
    """Return, for each stretch of this length, how well its energy follows that of a blend of its ends, up to 1."""
    first, last = energy[:-length], energy[length:]
    shared = np.vecdot(detail[:-length], detail[length:]) / detail.shape[1]
    squares = np.zeros_like(first)
    for step in range(1, length):
        new = step / length
        blend = (1 - new) ** 2 * first + new**2 * last + 2 * new * (1 - new) * shared
        squares += (energy[step : step + len(first)] - blend) ** 2
    distance = first + last - 2 * shared
    # With no dip at all, the error would be 0.19 of the distance.
    error, unlikeness = np.sqrt(squares / (length - 1)) / (0.19 * distance + 1), distance / (first + last + 4)
    return np.where(unlikeness > 0.4, unlikeness * (1 - error), 0).astype(np.float32)


def _confirmed(
    sequence: ThumbnailSequence,
    comparer: FrameComparer,
    pieces: NDArray[np.int64],
    candidate: _Candidate,
    least_evidence: float,
) -> Transition | None:
    middle, half = candidate.middle, candidate.half_length
    first, at, last = sequence.steps[[middle - half, middle, middle + half]]
    mean = (comparer.pixels(first) + comparer.pixels(last)) / 2
    levels = comparer.levels(first, last)
    if levels < _LEAST_LEVELS or np.abs(comparer.pixels(at) - mean).mean() > _MOST_BEND * levels:
        return None
    stride, whole = sequence.stride(middle - half, middle + half, 8), comparer.difference(first, last)

    def drift(step: int) -> float:
        """Return the share of the whole change that the drift at this step would make, if it went on throughout."""
        before, after = step - stride, step + stride
        if before < 0 or after >= len(pieces) or not pieces[before] == pieces[after] == pieces[middle]:
            return 0.0
        pace = comparer.drift(*sequence.steps[[before, step, after]])
        return float(np.minimum(pace * (2 * half / stride), whole).sum() / (whole.sum() + 1))

    needed = least_evidence - _FIT_WEIGHT * candidate.fit
    if (central := drift(middle)) < 0.75 * (needed - _CHANGE_WEIGHT):
        return None
    reach = stride * min(2, half // stride - 1)
    usual = (drift(middle - reach) + central + drift(middle + reach)) / 3
    change = comparer.change(first, last)
    if change < _LEAST_CHANGE or usual + _CHANGE_WEIGHT * change < needed:
        return None
    ends = []
    for direction in (-stride, stride):
        step = middle + direction
        while abs(step - middle) < min(2 * half, _FARTHEST_STEPS - stride) and drift(step) > max(
            0.55 * usual, _MOTION_DRIFT
        ):
            step += direction
        ends.append(step)
    return Transition(*sequence.between_steps(*ends), "dissolve")
