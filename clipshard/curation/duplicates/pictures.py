"""The close look: holds two clips' stored frames against each other, spot by spot.

A signature sees the whole picture, and so misses a mouth, a hand or a line of text. Here no spot of any frame may
differ by more than recoding leaves: a little everywhere, and more at edges and where both clips move.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipshard.curation.duplicates.overlay import ClipFrames, Frames, Overlay
from clipshard.curation.duplicates.signature import Placement

Spots = NDArray[np.float32]
Mask = NDArray[np.bool_]

_AT_ONCE = 64
_FLOOR = 6.0
"""The grey levels by which plain areas may differ."""
_LEAST_LOSS, _MOST_LOSS, _WORST_SPOT = 0.015, 0.1, 6.0
"""Recoding changes a spot by a share of its contrast, and the worst spot by this many times the usual share."""
_SMEAR = 0.2
"""It also changes a spot by this share of the change from frame to frame."""
_MOST_LAG, _LEAST_ALONG = 0.5, 0.45
"""A lag is at most this share of a frame's movement, and has at least this cosine with it."""
_LONGEST_GAP = 0.21
"""Between frames that are further apart than this, anything can happen."""
_LIVELY = 4.0
"""The grey levels by which a spot must vary in time to count as moving."""
_LIVELY_SHARE, _LIVELY_EXCESS, _LASTING = 0.25, 1.5, 4
"""Where this share of the picture moves, a difference must be this much larger, and last for this many frames."""
_CORNER = 0.3
_CROPPED, _REGRADED, _SHARPER = 0.03, 3.0, 1.002
"""The share of the area, the grey levels and the ratio of detail by which two copies count as unequal."""
_NEAR, _WIDE = np.ones((5, 5), np.uint8), np.ones((15, 15), np.uint8)


@dataclass(frozen=True)
class Match:
    """Two clips show the same for as long as both run."""

    delay: float
    plainer: int
    """1 if the other is the one that is grey, cropped, marked, regraded or blurred, -1 if this is, and else 0."""


def match(one: ClipFrames, other: ClipFrames, placement: Placement, forgives_moments: bool = False) -> Match | None:
    """Return None if the clips differ somewhere. `forgives_moments` overlooks a moment in clips that move alike."""
    if (overlay := Overlay.of(one, other, placement)) is None:
        return None
    logo = _logo(overlay)
    seen = ~(logo | overlay.views[1].outside())
    count = len(overlay.steps[0])
    for part in np.array_split(np.arange(count), -(-count // _AT_ONCE)):
        frames = [view.read(steps[part]) for view, steps in zip(overlay.views, overlay.steps, strict=True)]
        pairs = list(_pairs(overlay, *frames))
        if _excess(pairs, seen, max(one.gap, other.gap), forgives_moments) > 1:
            return None
    return Match(overlay.delay, _plainer(overlay, logo))


@dataclass(frozen=True)
class _Pair:
    """Two frames that are due at the same time."""

    greys: tuple[Spots, Spots]
    difference: Spots
    contrast: Spots
    regrading: Spots

    def allowed(self, rest: Spots) -> Spots:
        """Return what recoding may leave at each spot, given the differences that nothing else explains."""
        loss = np.clip(rest.sum() / (self.contrast.sum() + 1), _LEAST_LOSS, _MOST_LOSS)
        return np.asarray(_FLOOR + _WORST_SPOT * loss * (self.contrast + 20) + 0.3 * self.regrading, np.float32)


def _pairs(overlay: Overlay, one: Frames, other: Frames) -> Iterator[_Pair]:
    for raw, raw_other, own, theirs in zip(
        one, other, overlay.regraded(0, one), overlay.regraded(1, other), strict=True
    ):
        contrasts = [cv2.morphologyEx(each, cv2.MORPH_GRADIENT, _NEAR) for each in (own, theirs)]
        regrading = cv2.add(cv2.absdiff(raw, own), cv2.absdiff(raw_other, theirs))
        planes = cv2.absdiff(own, theirs), np.minimum(*contrasts), regrading
        yield _Pair((own[..., 0].astype(np.float32), theirs[..., 0].astype(np.float32)), *map(_strongest, planes))


def _strongest(planes: NDArray[Any]) -> Spots:
    grey, red, blue = cv2.split(planes)
    return np.asarray(cv2.max(grey, cv2.max(red, blue)), np.float32)


def _excess(pairs: list[_Pair], seen: Mask, gap: float, forgives_moments: bool) -> float:
    """Return the worst difference, as a share of what a copy may have at its spot and time."""
    motions = [_Motion.of(pairs, step, seen) for step in range(len(pairs))]
    may_lag = gap <= _LONGEST_GAP and sum(m.apart for m in motions) < _MOST_LAG * sum(m.moved for m in motions)
    worst, is_lively = np.zeros(len(pairs)), np.zeros(len(pairs), np.bool_)
    for step, (pair, motion) in enumerate(zip(pairs, motions, strict=True)):
        rest, shared = pair.difference, cv2.dilate(np.minimum(*motion.changes), _NEAR)
        if may_lag:
            explained = cv2.dilate(np.maximum(*motion.changes), _WIDE) if motion.is_lag else _SMEAR * shared
            rest = np.maximum(rest - explained, 0)
            is_lively[step] = forgives_moments or (shared > _FLOOR).mean() > _LIVELY_SHARE
        worst[step] = (rest / pair.allowed(rest) * seen).max()
    # Where much of the picture moves alike, they are one recording. Only an edit, which lasts, could set them apart.
    lasting = sliding_window_view(worst, min(_LASTING, len(worst))).min(axis=1).max()
    return float(max(lasting / _LIVELY_EXCESS, worst[~is_lively].max(initial=0)))


@dataclass(frozen=True)
class _Motion:
    """What goes on around one pair of frames.

    After a trim or a change of rate, a copy's frames are not the original's, but fall between them. That lag is told
    from another movement in that the two differ by less than either moves, and in the direction in which they move.
    """

    changes: tuple[Spots, Spots]
    """By how much each clip's frame differs from those on both sides of it."""
    apart: float
    moved: float
    is_lag: bool

    @classmethod
    def of(cls, pairs: list[_Pair], step: int, seen: Mask) -> "_Motion":
        now = pairs[step].greys
        sides = [pairs[at].greys for at in (max(step - 1, 0), min(step + 1, len(pairs) - 1))]
        steps = [[side[clip] - now[clip] for side in sides] for clip in (0, 1)]
        own, theirs = (np.maximum(np.abs(before), np.abs(after)) for before, after in steps)
        weights = np.maximum(np.maximum(own, theirs) - _FLOOR, 0) * seen
        apart, moved = (_dot(weights, each) for each in (pairs[step].difference, np.minimum(own, theirs)))
        difference = (now[0] - now[1]) * (weights > 0)
        along = max(abs(_cosine(difference, each)) for clip in steps for each in clip)
        return cls((own, theirs), apart, moved, along > _LEAST_ALONG and apart < moved)


def _cosine(one: Spots, other: Spots) -> float:
    return _dot(one, other) / math.sqrt(_dot(one, one) * _dot(other, other) + 1)


def _dot(one: Spots, other: Spots) -> float:
    return float(np.einsum("ij,ij", one, other))  # `vdot` would start threads of its own.


def _logo(overlay: Overlay) -> Mask:
    """Return the spots near the corners that differ throughout, if much else moves alike.

    In a still picture they could as well be a slide's title or its number.
    """
    one, other = overlay.samples
    logo = np.zeros(one.shape[1:3], np.bool_)
    if (np.minimum(one[..., 0].std(axis=0), other[..., 0].std(axis=0)) > _LIVELY).mean() < 0.1:
        return logo
    unlike = [pair.difference > pair.allowed(pair.difference) for pair in _pairs(overlay, one, other)]
    lasting = cv2.dilate((np.mean(unlike, axis=0) > 0.5).astype(np.uint8), _NEAR, iterations=2)
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(lasting)[2][1:].tolist():
        sides = (left, width, one.shape[2]), (top, height, one.shape[1])
        if all(min(start + length, whole - start) <= _CORNER * whole for start, length, whole in sides):
            logo[top : top + height, left : left + width] = True
    return logo


def _plainer(overlay: Overlay, logo: Mask) -> int:
    (one, other), warp = overlay.samples, overlay.views[1].warp
    colours = [float(np.abs(each[..., 1:].astype(np.int16) - 128).mean()) for each in (one, other)]
    if max(colours) > 2 * min(colours) + 0.5:
        return _sign(colours[0] > colours[1])
    if warp is not None and abs((zoom := np.linalg.det(warp[:, :2])) - 1) > _CROPPED:
        return _sign(zoom > 1)
    own, theirs = one[..., 0].astype(np.float32), other[..., 0].astype(np.float32)
    if logo.any():  # It hides what moves behind it, and has edges of its own.
        moving = [float(each[:, logo].std(axis=0).mean()) for each in (own, theirs)]
        if max(moving) > 1.15 * min(moving) + 0.5:
            return _sign(moving[0] > moving[1])
        edges = [cv2.morphologyEx(each.mean(axis=0), cv2.MORPH_GRADIENT, _NEAR)[logo] for each in (own, theirs)]
        return _sign(np.percentile(edges[0], 90) < np.percentile(edges[1], 90))
    levels = [np.percentile(each, range(5, 100, 10)) for each in (own, theirs)]
    if np.abs(levels[0] - levels[1]).mean() < _REGRADED:
        detail = [float(np.abs(np.diff(each, 2)).mean() / (each.std() + 1)) for each in (own, theirs)]
        return _sign(detail[0] > detail[1]) if max(detail) > _SHARPER * min(detail) else 0
    lost = _lost_to_clipping(own, theirs), _lost_to_clipping(theirs, own)
    return _sign(lost[0] < lost[1] if max(lost) > 2 * min(lost) + 0.005 else own.mean() < theirs.mean())


def _sign(is_one: bool | np.bool_) -> int:
    return 1 if is_one else -1


def _lost_to_clipping(one: Spots, other: Spots) -> float:
    """Return how much the other shows where the one is black or white, in grey levels a spot."""
    hidden = (other[spots] for spots in (one <= 1, one >= 254) if spots.any())
    return float(sum(np.abs(levels - np.median(levels)).sum() for levels in hidden) / one.size)
