"""The quality scores, as plain functions of a clip's frames and of its sound.

Pictures are measured at one size and by their times, so a score means the same at any stored size and frame rate.
"""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.bars import inside_bars
from clipshard.curation.change import ChangeMeter
from clipshard.curation.colour_bars import colour_bar_share
from clipshard.curation.motion import MotionMeter
from clipshard.curation.thumbnails import halved, shrunk, spaced
from clipshard.records.formats.base import Image, Sound

PICTURE_SCORES = ("black", "frozen", "bars", "motion", "sharpness")
EXTRA_SCORES = ("colour_bars", "local_change")
SOUND_SCORES = ("silent", "loudness")

_SHORT_SIDE, _LONGEST_SIDE = 128, 512
_GAP_US, _LONG_CLIP_GAP_US, _LONG_CLIP_US = 75_000, 160_000, 5_000_000
"""The least time between measured frames. It keeps the shares of a clip's time right to about 0.04."""
_BLACK_LEVEL, _BLACK_SHARE = 20, 0.99
_STILL_LEVELS, _STILL_MEAN_LEVELS = 8, 1.5
"""Compression and grain make a still picture's thumbnails differ by this much: at the most, and on average."""
_LEAST_FREEZE_US = 500_000
"""Anything shorter is a repeated frame, as in a cartoon or a slow source."""
_SILENT_DB, _QUIETEST_DB, _SOUND_STEP_SECONDS = -60, -100, 0.05


def steps_to_measure(times_us: Sequence[int]) -> list[int]:
    """Return the numbers of the frames that `picture_scores` needs: 5 to 13 a second, if there are so many."""
    is_long = len(times_us) > 0 and times_us[-1] - times_us[0] >= _LONG_CLIP_US
    return spaced(times_us, _LONG_CLIP_GAP_US if is_long else _GAP_US)


def picture_scores(frames: Iterable[Image], times_us: Sequence[int], end_us: int) -> dict[str, float]:
    """Return all scores of one or more RGB frames, each of which stands for the time up to the next."""
    lengths = np.maximum(np.diff([*times_us, end_us]), 1).tolist()
    black_us, freezes, motion, detail = 0, _Freezes(sum(lengths)), MotionMeter(sum(lengths)), _Detail()
    change, patterned_us = ChangeMeter(), 0.0
    for frame, time, length in zip(frames, times_us, lengths, strict=True):
        colour = _resized(frame)
        grey = np.asarray(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), np.uint8)
        small = halved(grey)
        is_still = freezes.add(small, length)
        motion.add(small, time, is_still)
        if _is_black(colour):
            black_us += length
        else:
            detail.add(grey)
            change.add(small)
            patterned_us += length * colour_bar_share(colour)
    picture = rows, columns = inside_bars(detail.brightest if detail.count else np.zeros_like(grey))
    return {
        "black": black_us / sum(lengths),
        "frozen": freezes.frozen_us() / sum(lengths),
        "bars": 1 - grey[picture].size / grey.size,
        "motion": motion.mean_speed(
            slice(rows.start // 2, rows.stop // 2), slice(columns.start // 2, columns.stop // 2)
        ),
        "sharpness": detail.sharpness(picture),
        "colour_bars": min(1.0, patterned_us / sum(lengths) * grey.size / grey[picture].size),
        "local_change": change.local_change(),
    }


def sound_scores(sound: Sound, sample_rate: int) -> dict[str, float]:
    """Return SOUND_SCORES for mono samples."""
    if not len(sound):
        return {"silent": 1.0, "loudness": float(_QUIETEST_DB)}
    starts = np.arange(0, len(sound), max(1, round(sample_rate * _SOUND_STEP_SECONDS)))
    lengths = np.diff(starts, append=len(sound))
    energies = np.add.reduceat(np.square(sound), starts).astype(np.float64)
    is_silent = energies / lengths < 10 ** (_SILENT_DB / 10)
    return {
        "silent": float(lengths[is_silent].sum() / len(sound)),
        "loudness": 10 * math.log10(max(energies.sum() / len(sound), 10 ** (_QUIETEST_DB / 10))),
    }


def _resized(frame: Image) -> Image:
    height, width = frame.shape[:2]
    scale = _SHORT_SIDE / min(height, width)
    return shrunk(frame, *(min(int(side * scale + 1e-6), _LONGEST_SIDE) for side in (width, height)))


def _is_black(image: Image) -> bool:
    dark = cv2.inRange(image, np.zeros(3), np.full(3, _BLACK_LEVEL, np.float64))
    return cv2.countNonZero(dark) >= _BLACK_SHARE * dark.size


class _Freezes:
    """Adds up the runs of frames that all look like the run's first."""

    def __init__(self, clip_us: int) -> None:
        self._least_us = min(_LEAST_FREEZE_US, clip_us)
        self._first: Image | None = None
        self._frames = self._run_us = self._earlier_us = 0

    def add(self, image: Image, length_us: int) -> bool:
        """Take the next frame, and tell whether it carries on the run."""
        is_still = (
            self._first is not None
            and cv2.norm(image, self._first, cv2.NORM_INF) <= _STILL_LEVELS
            and cv2.norm(image, self._first, cv2.NORM_L1) <= _STILL_MEAN_LEVELS * image.size
        )
        if not is_still:
            self._earlier_us, self._first, self._frames, self._run_us = self.frozen_us(), image, 0, 0
        self._frames += 1
        self._run_us += length_us
        return is_still

    def frozen_us(self) -> int:
        return self._earlier_us + (self._run_us if self._frames > 1 and self._run_us >= self._least_us else 0)


class _Detail:
    """Sums over a clip's frames for each pixel, since it is known only at the end which pixels are bars."""

    def __init__(self) -> None:
        self.count = 0
        self.brightest: Image = np.zeros((0, 0), np.uint8)
        self._squares: NDArray[np.float32] = np.zeros((0, 0), np.float32)

    def add(self, grey: Image) -> None:
        if not self.count:
            self.brightest, self._squares = grey.copy(), np.zeros(grey.shape, np.float32)
        self.count += 1
        np.maximum(self.brightest, grey, out=self.brightest)
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0)  # Scaling filters differ in the finest detail.
        cv2.accumulateSquare(cv2.Laplacian(smooth, cv2.CV_32F), self._squares)

    def sharpness(self, picture: tuple[slice, slice]) -> float:
        """Return the root mean square of the Laplacian, in grey levels."""
        clear_of_edges = self._squares[picture][3:-3, 3:-3]
        return math.sqrt(float(clear_of_edges.mean()) / self.count) if clear_of_edges.size else 0.0
