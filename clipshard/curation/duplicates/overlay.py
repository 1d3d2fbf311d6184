"""Lays two clips' frames over each other: at the same times, place, size and tones."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.duplicates.signature import Placement, picture_within, steps_to_sign
from clipshard.records.formats.base import Image

Frames = NDArray[np.uint8]
"""[frames, height, width, 3], in YCrCb."""
Steps = NDArray[np.intp]

_MOST_PIXELS = 256 * 144
_SURVEYED = 12
"""How many frames decide the bars, the delay, the place and the tones."""
_MOST_KEPT = 192
_MOST_SHIFT = 0.08
_NOISE = 0.05
"""As a share of a picture's contrast."""
_RIM = np.ones((5, 5), np.uint8)
_LEVELS = np.arange(256)


@dataclass(frozen=True)
class ClipFrames:
    seconds: NDArray[np.float64]
    """Each frame's time from the first."""
    frames: Callable[[Sequence[int]], Iterable[Image]]
    source_scale: float = 1.0
    """Below 1 if the frames were enlarged from their source."""

    @property
    def gap(self) -> float:
        return float(np.median(np.diff(self.seconds))) if len(self.seconds) > 1 else 1.0

    def overhang(self, other: "ClipFrames", delay: float) -> float:
        """Return the seconds that lie outside the other, at this delay."""
        return round(max(-delay, 0) + max(float(self.seconds[-1] + delay - other.seconds[-1]), 0), 3)

    def nearest(self, seconds: NDArray[np.float64]) -> Steps:
        return np.searchsorted((self.seconds[1:] + self.seconds[:-1]) / 2, seconds)


@dataclass(frozen=True)
class Framing:
    """A clip's frames without their bars, slightly blurred, at the size at which they are compared."""

    footage: ClipFrames
    inside: tuple[slice, slice]
    size: tuple[int, int]
    is_mirrored: bool = False
    warp: NDArray[np.float32] | None = None
    _kept: dict[int, Image] = field(default_factory=dict)
    """Frames that were read before, not yet warped."""

    def read(self, steps: Steps) -> Frames:
        if len(self._kept) > _MOST_KEPT:
            self._kept.clear()
        lacking = sorted(set(steps.tolist()) - self._kept.keys())
        self._kept.update(zip(lacking, map(self._seen, self.footage.frames(lacking) if lacking else ()), strict=True))
        return np.array([self.warped(self._kept[step]) for step in steps.tolist()])

    def outside(self) -> NDArray[np.bool_]:
        """Return the rim, into which bars bleed, and what a cropped copy lacks."""
        known = self.warped(np.ones(self.size[::-1], np.uint8), cv2.BORDER_CONSTANT)
        return np.asarray(cv2.erode(known, _RIM, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)) == 0)

    def warped(self, image: Image, border: int = cv2.BORDER_REPLICATE) -> Image:
        if self.warp is None:
            return image
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, self.warp, self.size, flags=flags, borderMode=border), np.uint8)

    def _seen(self, frame: Image) -> Image:
        small = cv2.resize(frame[self.inside], self.size, interpolation=cv2.INTER_AREA)
        planes = cv2.cvtColor(cv2.flip(small, 1) if self.is_mirrored else small, cv2.COLOR_RGB2YCrCb)
        return np.asarray(cv2.GaussianBlur(planes, (5, 5), 1.0), np.uint8)


@dataclass(frozen=True)
class Overlay:
    views: tuple[Framing, Framing]
    delay: float
    steps: tuple[Steps, Steps]
    """The pairs of frames that are due at the same time."""
    samples: tuple[Frames, Frames]
    """A few of those pairs, in their own tones."""
    curves: NDArray[np.uint8]
    """[2, 256, 3]: for each clip, level and plane, the level at which the two meet."""

    @classmethod
    def of(cls, one: ClipFrames, other: ClipFrames, placement: Placement) -> "Overlay | None":
        """Return None if they have no time in common."""
        own, theirs = _views(one, other, placement.is_mirrored)
        delay = _best_delay(own, theirs, placement.delay)
        steps = _shared_steps(one, other, delay)
        if not len(steps[0]):
            return None
        surveyed = _spread(len(steps[0]))
        first, second = own.read(steps[0][surveyed]), theirs.read(steps[1][surveyed])
        theirs = _laid_on(first, second, theirs)
        second = np.array([theirs.warped(frame) for frame in second])
        return cls((own, theirs), delay, steps, (first, second), _curves(first, second))

    def regraded(self, side: int, frames: Frames) -> Frames:
        rows = frames.reshape(-1, *frames.shape[2:])
        return np.asarray(cv2.LUT(rows, self.curves[side][None]), np.uint8).reshape(frames.shape)


def _spread(count: int) -> Steps:
    return np.unique(np.linspace(0, count - 1, _SURVEYED).round().astype(np.intp))


def _views(one: ClipFrames, other: ClipFrames, is_mirrored: bool) -> tuple[Framing, Framing]:
    insides, sizes = [], []
    for footage in (one, other):
        frames = footage.frames(_spread(len(footage.seconds)).tolist())
        brightest = np.max([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames], axis=0)
        insides.append(inside := picture_within(brightest))
        sizes.append(np.array(brightest[inside].shape[::-1]) * min(footage.source_scale, 1))
    size = np.minimum(*sizes)
    width, height = np.maximum(size * min(1, np.sqrt(_MOST_PIXELS / size.prod())), 8).astype(int).tolist()
    return Framing(one, insides[0], (width, height)), Framing(other, insides[1], (width, height), is_mirrored)


def _shared_steps(one: ClipFrames, other: ClipFrames, delay: float) -> tuple[Steps, Steps]:
    """Pair about ten frames a second of the clip that has fewer with the other's nearest."""
    if one.gap < 0.75 * other.gap:
        return _shared_steps(other, one, -delay)[::-1]
    due = one.seconds + delay
    own = np.flatnonzero((due >= -other.gap / 2) & (due <= other.seconds[-1] + other.gap / 2))
    own = own[steps_to_sign(np.round(one.seconds[own] * 1e6).astype(int).tolist())]
    return own, other.nearest(due[own])


def _best_delay(one: Framing, other: Framing, rough: float) -> float:
    """Return the delay to a frame. Of equal ones, as in a still, it is the one at which the clips share the most."""
    if one.footage.gap < 0.75 * other.footage.gap:
        return -_best_delay(other, one, -rough)
    near = rough + min(other.footage.gap, 0.1) / 2 * np.arange(-6, 7)
    delays = np.array(sorted(near, key=lambda delay: (one.footage.overhang(other.footage, delay), abs(delay - rough))))
    own = _shared_steps(one.footage, other.footage, rough)[0]
    if not len(own):
        return rough
    own = own[_spread(len(own))]
    theirs = other.footage.nearest(one.footage.seconds[own] + delays[:, None])
    wanted, places = np.unique(theirs, return_inverse=True)
    frames, others = _standard(one.read(own)), _standard(other.read(wanted))
    # What is the same at all times, such as a logo, says nothing about the delay.
    spreads = (np.std(frames - others[steps], axis=0) for steps in places.reshape(theirs.shape))
    errors = np.array([np.maximum(spread - _NOISE, 0).mean() for spread in spreads])
    return float(delays[np.argmax(errors <= 1.03 * errors.min())])


def _standard(frames: Frames) -> NDArray[np.float32]:
    grey = frames[:, ::2, ::2, 0].astype(np.float32)
    return np.asarray((grey - grey.mean()) / (grey.std() + 1), np.float32)


def _laid_on(one: Frames, other: Frames, view: Framing) -> Framing:
    """Return the other's view with the small shift and stretch that a crop makes, if there is one."""
    first, second = (each[len(each) // 2, ..., 0].copy() for each in (one, other))
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]) * np.array([*view.size, 1])[:, None]
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4
    with suppress(cv2.error):  # It raises if it finds none.
        warp = cv2.findTransformECC(first, second, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, until)[1]
        if (np.abs(warp @ corners - corners[:2]).max(axis=1) < _MOST_SHIFT * np.array(view.size)).all():
            moved = replace(view, warp=np.asarray(warp, np.float32))
            choices = other, np.array([moved.warped(frame) for frame in other])
            before, after = (np.abs(_standard(one) - _standard(each)).mean() for each in choices)
            return moved if after < 0.9 * before else view
    return view


def _curves(one: Frames, other: Frames) -> NDArray[np.uint8]:
    """Regrade, in each plane, the clip that has more to give: white can't be darkened, nor grey be coloured.

    Grey follows a smooth curve. A colour is only made stronger or weaker, so that no thing can get another.
    """
    curves = np.tile(_LEVELS[:, None], (2, 1, 3)).astype(np.uint8)
    for plane, degree in enumerate((3, 1, 1)):
        levels = [each[:, ::5, ::5, plane].ravel() for each in (one, other)]
        fits = [_fitted(source, target, degree) for source, target in (levels, levels[::-1])]
        side = int(fits[1][1] < fits[0][1])
        curves[side, :, plane] = fits[side][0].round()
    return curves


def _fitted(source: NDArray[np.uint8], target: NDArray[np.uint8], degree: int) -> tuple[NDArray[np.float64], float]:
    """Return a level for each level and the mean error, with little regard for the spots that don't fit."""
    terms, trust = np.vander(_LEVELS / 128 - 1, degree + 1), np.ones(len(source))
    for _ in range(4):
        # Levels that the samples lack are drawn towards themselves.
        weighted = terms.T * (np.bincount(source, trust, 256) + 1e-3)
        sums = np.bincount(source, trust * target, 256) + 1e-3 * _LEVELS
        curve = np.clip(terms @ np.linalg.solve(weighted @ terms, terms.T @ sums), 0, 255)
        errors = np.abs(curve[source] - target)
        trust = 1 / np.maximum(errors, 2)
    return curve, float(errors.mean())
