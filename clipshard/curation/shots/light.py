"""Sees through a change of light, which alters a picture's levels and colours and leaves its edges where they are."""

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.flow import Floats, FlowFinder, aligned

Grey = NDArray[np.uint8]

_PATCHES = (4, 3)
_PATCH_RADIUS = 6
"""Light is taken to be even within about this many pixels."""
_FAINT_SLOPE = 0.7
"""In levels a pixel. Fainter edges count less."""
_CHANCE_PIXELS = 40
"""The edges of so few pixels may agree by chance."""
_FITS_ANYTHING = 0.35


def broad_share(difference: Floats) -> float:
    """Return the share of a difference that goes one way over whole patches, as that of light does."""
    patches = cv2.resize(difference, _PATCHES, interpolation=cv2.INTER_AREA)
    return float(np.abs(patches).mean() / (np.abs(difference).mean() + 1e-3))


def relit(picture: Grey, model: Grey) -> Grey:
    """Return a picture with the level and the contrast that another has around each point."""
    own, wanted = picture.astype(np.float32), model.astype(np.float32)
    level, detail = _smoothed(wanted), own - _smoothed(own)
    gain = (_smoothed(np.abs(wanted - level)) + 0.5) / (_smoothed(np.abs(detail)) + 0.5)
    return np.asarray(np.clip(np.rint(level + gain * detail), 0, 255), np.uint8)


def edge_share(picture: Grey, mask: Grey) -> float:
    """Return how much of a picture within a mask has edges, from 0 for a plain one to 1."""
    return float(np.square(_directions(picture, mask)).sum() / (mask.sum() + _CHANCE_PIXELS))


def edge_likeness(before: Grey, after: Grey, mask: Grey, finder: FlowFinder) -> float:
    """Return how well the edges of two pictures agree within a mask, from about 0 for unrelated ones to 1.

    What is clipped to white or black in either has no edges, and says nothing. Among a few flat shapes the flow
    can fit any edge to some other. Then the picture's negative fits too, and that much is put down to chance.
    """
    likeness = _likeness(before, after, mask, finder)
    chance = _likeness(before, ~after, mask, finder) if likeness > 0 else 0
    return likeness - chance if chance > _FITS_ANYTHING else likeness


def _likeness(before: Grey, after: Grey, mask: Grey, finder: FlowFinder) -> float:
    shifts = finder.find(_relief(after), _relief(before)).shifts
    old, new = _directions(aligned(before.astype(np.float32), shifts), mask), _directions(after, mask)
    weights = np.sqrt(np.square(old).sum(axis=0) * np.square(new).sum(axis=0))
    return float((old * new).sum() / (weights.sum() + _CHANCE_PIXELS))


def _smoothed(picture: Floats) -> Floats:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), _PATCH_RADIUS), np.float32)


def _relief(picture: Grey) -> Grey:
    """Return a picture's detail with the same strength everywhere, so that the flow follows it under any light."""
    detail = picture - cv2.boxFilter(picture, cv2.CV_32F, (5, 5))
    return np.asarray(np.clip(128 + 50 * detail / (cv2.blur(np.abs(detail), (7, 7)) + 1.5), 0, 255), np.uint8)


def _directions(picture: Grey | Floats, mask: Grey) -> Floats:
    """Return the way in which the level rises, as [(x, y), height, width], with a length of 1 at a clear edge.

    Smooth shades are left out, since a lamp gives the same ones to any scene. So is all that lies outside the mask.
    """
    sums, counts = (cv2.boxFilter(each, cv2.CV_32F, (7, 7)) for each in (picture * mask, mask))
    detail = (picture - sums / (counts + 1e-6)) * mask
    slopes = np.array([cv2.Sobel(detail, cv2.CV_32F, x, y, scale=1 / 8) for x, y in ((1, 0), (0, 1))]) * mask
    return np.asarray(slopes / np.sqrt(np.square(slopes).sum(axis=0) + _FAINT_SLOPE**2), np.float32)
