"""Compares a sequence's frames, allowing for the motion and the change of light between them."""

from functools import lru_cache

import cv2
import numpy as np

from clipshard.curation.flow import Floats, FlowFinder, aligned, correlation
from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence
from clipshard.curation.shots.light import Grey, broad_share, edge_likeness, edge_share, relit

_BLOCKS = (8, 6)
_NOISE = 3.0
"""The levels by which a plain block may differ from itself."""
_SAME_SCENE = 0.8
"""Two pictures that correlate this well may differ in their light alone."""
_SLIGHT_CHANGE, _LIGHT_SHARE = 0.1, 0.65
"""Light is looked for in a change that is more than slight, if this share of it is broad."""
_PLAIN_SHARE = 0.1
"""A picture with less than this share of another's edges is plain, and is not that one in another light."""
OTHER_EDGES, _SAME_EDGES = 0.25, 0.6
"""The likeness of edges that unrelated pictures may reach, and that which shows one scene for sure."""
_RELIT_WEIGHT = 1.5
"""Relighting takes a part of any change away, also of a cut's. This makes up for it."""


class FrameComparer:
    """Frames are given by their numbers. Optical flow is the costly part, so the latest results are kept."""

    def __init__(self, sequence: ThumbnailSequence) -> None:
        self._frames, self._finder = sequence.frames, FlowFinder()
        self._motion = lru_cache(64)(self._find_motion)
        self._change = lru_cache(64)(self._find_change)
        self._correlation = lru_cache(64)(
            lambda one, other: correlation(sequence.frames[one, 0], sequence.frames[other, 0])
        )

    def levels(self, one: int, other: int) -> float:
        """Return the mean difference of two frames' pixels. It is cheap, and takes no account of motion."""
        return cv2.norm(self._frames[one].ravel(), self._frames[other].ravel(), cv2.NORM_L1) / (3 * HEIGHT * WIDTH)

    def unlikeness(self, one: int, other: int) -> float:
        """Return 1 less the correlation of two frames. It is nearly as cheap, and even light does not alter it."""
        return 1 - self._correlation(one, other)

    def change(self, before: int, after: int) -> float:
        """Return the share of the picture that neither motion nor a change of light explains, from 0 to 1."""
        return self._change(before, after)

    def change_with_light(self, before: int, after: int) -> float:
        """Return the same, but with a lamp or a light of another colour counted as a change."""
        return _unexplained(self._motion(before, after)[1], self.pixels(after))

    def light_share(self, before: int, after: int) -> float:
        """Return the share of two frames' difference that light could have made."""
        return broad_share(self.pixels(after) - self.pixels(before))

    def edge_likeness(self, before: int, after: int) -> float:
        """Return how well the edges of two frames agree where the frames differ, from about 0 to 1."""
        old, new = self._frames[before, 0], self._frames[after, 0]
        return edge_likeness(old, new, self._changed_pixels(before, after), self._finder)

    def are_unrelated(self, before: int, after: int) -> bool:
        """Say whether two frames differ as two slides do, and as the frames of one take do not in a second."""
        moved, change = self.change_with_light(before, after), self.change(before, after)
        if change < 0.6 * moved:
            return False
        # Next to nothing is left of the picture.
        if moved > 0.85:
            return True
        # What has changed has other colours, while motion only moves them.
        pair, changed = self._frames[[before, after]], self._changed_pixels(before, after)
        colours = [cv2.calcHist(list(each), [0, 1, 2], changed, [16, 32, 32], [0, 256] * 3) for each in pair]
        if change > max(0.4, 0.22 + (np.minimum(*colours).sum() + 1) / (changed.sum() + 1)):
            return True
        # Writing on a plain ground is replaced and not scrolled. The plainer it is, the more the flow fits by chance.
        ground = _ground_share(*pair[:, 0])
        return ground > 0.25 and moved > (1.1 - 0.8 * ground) * _unexplained(self.pixels(before), self.pixels(after))

    def difference(self, before: int, after: int) -> Floats:
        """Return by how much each pixel changes, less the change of the whole picture's level."""
        return np.abs(_centred(self.pixels(after) - self.pixels(before)))

    def drift(self, before: int, middle: int, after: int) -> Floats:
        """Return by how much each point of the scene changes in both steps, if that is in one direction.

        In a dissolve every point drifts steadily from one picture's colour to the other's. What is left of motion once
        the flow has followed it, such as grain, blur or the edge of a thing that passes, has no steady direction.
        """
        _, first_moved = self._motion(before, middle)
        shifts, second_moved = self._motion(middle, after)
        first = _centred(aligned(self.pixels(middle) - first_moved, shifts))
        second = _centred(self.pixels(after) - second_moved)
        return np.maximum(np.minimum(first, second), 0) - np.minimum(np.maximum(first, second), 0)

    def pixels(self, frame: int) -> Floats:
        return np.asarray(cv2.merge(list(self._frames[frame])), np.float32)

    def _find_motion(self, before: int, after: int) -> tuple[Floats, Floats]:
        """Return the flow, and the earlier frame with its parts moved to where the later one has them."""
        shifts = self._finder.find(self._frames[after, 0], self._frames[before, 0]).shifts
        return shifts, aligned(self.pixels(before), shifts)

    def _find_change(self, before: int, after: int) -> float:
        """Edges that stay show the same scene. Where motion is too violent for that, one frame is relit."""
        change = self.change_with_light(before, after)
        if change < _SLIGHT_CHANGE or self.light_share(before, after) < _LIGHT_SHARE:
            return change
        old, new = self._frames[before, 0], self._frames[after, 0]
        changed = self._changed_pixels(before, after)
        old_edges, new_edges = edge_share(old, changed), edge_share(new, changed)
        if min(old_edges, new_edges) <= _PLAIN_SHARE * max(old_edges, new_edges, _PLAIN_SHARE):
            return change
        doubt = float(np.interp(edge_likeness(old, new, changed, self._finder), (OTHER_EDGES, _SAME_EDGES), (1, 0)))
        if not doubt:
            return 0.0
        # What clipping has taken from one picture can't be given back to it.
        old, new = (relit(old, new), new) if old_edges > new_edges else (old, relit(new, old))
        moved = aligned(old.astype(np.float32), self._finder.find(new, old).shifts)
        return doubt * min(change, _RELIT_WEIGHT * _unexplained(_colourless(moved), _colourless(new)))

    def _changed_pixels(self, one: int, other: int) -> Grey:
        """Return a mask without the bars, logos and backdrops that two frames share, and without their rims."""
        differs = np.abs(self._frames[one].astype(np.int16) - self._frames[other]).sum(axis=0) > _NOISE
        return np.asarray(cv2.erode(differs.astype(np.uint8), np.ones((3, 3), np.uint8)), np.uint8)


def _ground_share(one: Grey, other: Grey) -> float:
    """Return the share of two pictures that is of one level, if what changes stands on it and not between bars."""
    ground = np.array([np.abs(each - np.median(each)) <= _NOISE for each in (one, other)])
    left, top, width, height = cv2.boundingRect((cv2.absdiff(one, other) > _NOISE).astype(np.uint8))
    within = ground[:, top : top + height, left : left + width]
    return float(ground.mean(axis=(1, 2)).min()) if within.sum() > 0.25 * within.size else 0.0


def _colourless(grey: Grey | Floats) -> Floats:
    return np.dstack([grey, np.zeros((HEIGHT, WIDTH, 2))]).astype(np.float32)


def _centred(image: Floats) -> Floats:
    return np.asarray(cv2.subtract(image, np.array(cv2.mean(image))), np.float32)


def _unexplained(guess: Floats, target: Floats) -> float:
    texture = (_texture(guess) + _texture(target)) / 2
    errors = [_block_errors(guess, target)]
    # Bars and plain backgrounds are the same in both, and say nothing either way.
    telling = max(int(np.count_nonzero((texture > 1) | (errors[0] > _NOISE))), texture.size // 3)
    old, new = guess[..., 0].copy(), target[..., 0].copy()
    old_spread, new_spread = (float(cv2.meanStdDev(each)[1][0, 0]) for each in (old, new))
    if min(old_spread, new_spread) > 2 and correlation(old, new) > _SAME_SCENE:
        errors.append(_block_errors(_centred(guess) * (new_spread / old_spread), _centred(target)))
    return min(float(np.minimum(each / (1.5 * texture + _NOISE), 1).sum()) for each in errors) / telling


def _block_errors(one: Floats, other: Floats) -> Floats:
    errors = cv2.resize(cv2.absdiff(one, other), _BLOCKS, interpolation=cv2.INTER_AREA)
    return np.asarray(errors.sum(axis=2), np.float32)


def _texture(image: Floats) -> Floats:
    """Return how far each block's pixels are from the block's own mean."""
    means = cv2.resize(image, _BLOCKS, interpolation=cv2.INTER_AREA)
    flat = cv2.resize(means, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
    return _block_errors(image, np.asarray(flat, np.float32))
