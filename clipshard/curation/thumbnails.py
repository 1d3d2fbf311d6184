"""Chooses a clip's frames to measure, and makes them small."""

from collections.abc import Sequence

import cv2
import numpy as np

from clipshard.records.formats.base import Image


def spaced(times_us: Sequence[int], least_gap_us: int) -> list[int]:
    """Return the numbers of the first frame, and of each that is far enough from the last one taken."""
    steps: list[int] = []
    for step, time in enumerate(times_us):
        if not steps or time - times_us[steps[-1]] >= least_gap_us:
            steps.append(step)
    return steps


def shrunk(image: Image, width: int, height: int) -> Image:
    """Return the image at this size, even if that is larger than its own."""
    # Halving is many times faster in OpenCV than averaging over any other area.
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width - 2:
        image = halved(image)
    method = cv2.INTER_AREA if image.shape[0] > height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method), np.uint8)


def halved(image: Image) -> Image:
    even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
    return np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
