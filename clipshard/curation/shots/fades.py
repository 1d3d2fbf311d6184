"""Finds fades: the picture's contrast falls steadily to nearly nothing, or rises from it."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.shots.compare import OTHER_EDGES, FrameComparer
from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence, Transition

_BLANK = 2.0
"""The contrast, as the deviation of the pixels' levels, below which a frame shows nothing."""
_LOGO_SHARE = 0.025
"""This share of the brightest pixels, and of the darkest, may be a logo that does not fade."""
_FAINT_SHARE = 0.3
"""The share of the picture's contrast that may be left at the deepest frame of a quick fade."""
_DARK, _BRIGHT = 45, 210
_LEAST_STEPS, _MOST_STEPS, _FLASH_STEPS = 3, 75, 10
_LEAST_DRIFT = 0.22


def find_fades(sequence: ThumbnailSequence, comparer: FrameComparer) -> Iterator[Transition]:
    """Yield each fade out and each fade in, and the blank stretches."""
    level, contrast = _level_and_contrast(sequence)
    blank = contrast < _BLANK
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False)).tolist()
    for first, stop in zip(edges[::2], edges[1::2], strict=True):
        yield Transition(*sequence.between_steps(first - 1, stop), "blank")
    floor = np.pad(np.maximum(contrast, _BLANK), 1, constant_values=np.inf)
    is_lowest = (floor[1:-1] <= floor[:-2]) & (floor[1:-1] <= floor[2:])
    for step in np.flatnonzero(is_lowest & (blank | (level < _DARK) | (level > _BRIGHT))).tolist():
        for direction in (1, -1):
            length = _ramp(contrast[step::direction][:_MOST_STEPS])
            top = step + direction * length
            if not length or not _drifts(sequence, comparer, step, top):
                continue
            if level[step] > level[top] and length < _FLASH_STEPS and _is_undone(sequence, comparer, step):
                continue
            if not blank[step] and _stays_in_sight(sequence, comparer, step, top):
                continue
            before, after = sorted((step - direction, top))
            yield Transition(*sequence.between_steps(before, after), "fade")


def _level_and_contrast(sequence: ThumbnailSequence) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean and the deviation of each step's grey levels, with the extremes clipped."""
    counts = np.array(
        [cv2.calcHist([sequence.frames[frame, 0]], [0], None, [256], [0, 256]) for frame in sequence.steps]
    )
    total, clipped = HEIGHT * WIDTH, round(HEIGHT * WIDTH * _LOGO_SHARE)
    up_to = counts.reshape(-1, 256).astype(np.int64).cumsum(axis=1)
    kept = np.diff(np.where(up_to <= clipped, 0, np.where(up_to >= total - clipped, total, up_to)), prepend=0)
    mean, square = kept @ np.arange(256) / total, kept @ np.arange(256) ** 2 / total
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


def _ramp(contrast: NDArray[np.float64]) -> int:
    """Return the number of steps in which the contrast rises from its first value to the shot's own, or 0."""
    if len(contrast) <= _LEAST_STEPS or contrast[_LEAST_STEPS] <= max(contrast[0], _BLANK):
        return 0
    top = 0
    for step in range(1, len(contrast)):
        usual_rise = (contrast[top] - contrast[0]) / max(top, 1) * (step - top)
        rise = contrast[step] - contrast[top]
        if top >= _LEAST_STEPS and rise > 4 * usual_rise + 3:
            break  # A cut ends the ramp.
        if rise > 0.35 * usual_rise:
            top = step
        elif step - top >= 4:
            break
    if top < _LEAST_STEPS or contrast[0] > _FAINT_SHARE * contrast[top] or contrast[top] < 3 * _BLANK:
        return 0
    rises = np.diff(contrast[: top + 1])
    return top if rises.max() < 0.6 * rises.sum() else 0


def _drifts(sequence: ThumbnailSequence, comparer: FrameComparer, deepest: int, top: int) -> bool:
    """Tell a fade from a camera that turns towards something plain, in which no point of the scene changes."""
    first, last = sorted((deepest, top))
    stride, middle = sequence.stride(first, last, 4), (first + last) // 2
    before, at, after = sequence.steps[[middle - stride, middle, middle + stride]]
    whole = comparer.difference(before, after)
    return bool(np.minimum(2 * comparer.drift(before, at, after), whole).sum() > _LEAST_DRIFT * whole.sum())


def _is_undone(sequence: ThumbnailSequence, comparer: FrameComparer, brightest: int) -> bool:
    """Tell a flash, which dies away on the scene that it lit, from a fade through white."""
    if not _FLASH_STEPS <= brightest < len(sequence.steps) - _FLASH_STEPS:
        return False
    return comparer.change(*sequence.steps[[brightest - _FLASH_STEPS, brightest + _FLASH_STEPS]]) < 0.6


def _stays_in_sight(sequence: ThumbnailSequence, comparer: FrameComparer, deepest: int, top: int) -> bool:
    """Tell a lamp that is dimmed or turned up, after which the scene's edges are still there, from a fade."""
    direction = 1 if top > deepest else -1
    beyond, halfway = deepest - 2 * direction, deepest + direction * max(_LEAST_STEPS, abs(top - deepest) // 2)
    return (
        0 <= beyond < len(sequence.steps) and comparer.edge_likeness(*sequence.steps[[halfway, beyond]]) > OTHER_EDGES
    )
