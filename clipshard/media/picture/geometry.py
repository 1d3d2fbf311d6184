"""How a clip's frames are turned, scaled and cropped."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Reason, VideoError
from clipshard.media.picture.filters import filtered
from clipshard.settings import Settings
from clipshard.settings.media import MediaSettings
from clipshard.settings.run import LimitSettings

Image = NDArray[np.uint8]

_LARGEST_JPEG_SIDE = 65500


def check_frame_size(width: int, height: int, settings: LimitSettings) -> None:
    if width * height > settings.max_frame_pixels:
        raise VideoError(
            Reason.TOO_LARGE,
            f"frames of {width}x{height} are over the limit of {settings.max_frame_pixels:,} pixels. "
            "Raise max_frame_pixels.",
        )


def scaled_size(width: int, height: int, pixel_aspect: Fraction, settings: MediaSettings) -> tuple[int, int]:
    """Return the width and height that an upright frame is scaled to, before any crop."""
    if settings.size:
        return settings.size[1], settings.size[0]
    shown = Fraction(width)
    if settings.square_pixels and abs(pixel_aspect - 1) > Fraction(1, 100):
        shown *= pixel_aspect
    scale = settings.short_side / min(shown, Fraction(height)) if isinstance(settings.short_side, int) else 1
    half = Fraction(1, 2)
    return max(1, math.floor(shown * scale + half)), math.floor(height * scale + half)


def _display_matrix(frame: av.VideoFrame) -> bytes | None:
    """PyAV frees the tags of all side data that it shows, and FFmpeg then frees them again, which ends the process.

    A PNG's colour profile has such a tag, its name. So the profile is taken off a copy of the frame first.
    """
    matrix = filtered(frame, ("sidedata", "mode=delete:type=ICC_PROFILE")).side_data.get("DISPLAYMATRIX")
    return None if matrix is None else bytes(matrix)


@dataclass(frozen=True)
class Geometry:
    """One clip's way from a decoded frame to a stored one: scale, flip, transpose, crop."""

    width: int
    height: int
    """The size to scale to, in the frame's own orientation."""
    flip_rows: bool
    flip_columns: bool
    transpose: bool
    crop: bool

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction, settings: Settings) -> "Geometry":
        check_frame_size(frame.width, frame.height, settings)
        # The display matrix takes a stored (x, y) to (a x + c y, b x + d y). It can mirror, too.
        a, b, c, d = 1, 0, 0, 1
        if (matrix := _display_matrix(frame)) is not None:
            a, b, _, c, d = struct.unpack_from("=5i", matrix)
        transpose = abs(b) + abs(c) > abs(a) + abs(d)
        width, height = scaled_size(frame.width, frame.height, pixel_aspect, settings)
        if transpose and settings.size:
            width, height = height, width
        if max(width, height) > _LARGEST_JPEG_SIDE:
            raise VideoError(Reason.TOO_LARGE, f"frames would be scaled to {width}x{height}. Set size instead.")
        flips = (c < 0, b < 0) if transpose else (d < 0, a < 0)
        return cls(width, height, *flips, transpose, settings.center_crop and width != height)

    @property
    def shape(self) -> tuple[int, int]:
        """The stored frames' height and width."""
        if self.crop:
            return min(self.width, self.height), min(self.width, self.height)
        return (self.width, self.height) if self.transpose else (self.height, self.width)

    def arrange(self, image: Image) -> Image:
        """Turn and crop a scaled image or plane."""
        if not (self.flip_rows or self.flip_columns or self.transpose or self.crop):
            return image
        image = image[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        if self.transpose:
            image = image.swapaxes(0, 1)
        if self.crop:
            side = min(image.shape[:2])
            top, left = (round((length - side) / 2) for length in image.shape[:2])
            image = image[top : top + side, left : left + side]
        return np.ascontiguousarray(image)
