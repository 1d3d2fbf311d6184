"""How a clip's frames are turned, scaled and cropped."""

import struct
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Reason, Unfit, VideoError
from clipshard.media.picture.bars import NO_BARS, Bars
from clipshard.media.picture.filters import filtered
from clipshard.media.picture.sizing import crop_margin, shown_width, sizing
from clipshard.settings import Settings
from clipshard.settings.run import LimitSettings
from clipshard.settings.shapes import Size

Image = NDArray[np.uint8]

_LARGEST_JPEG_SIDE = 65500


def check_frame_size(width: int, height: int, settings: LimitSettings) -> None:
    if width * height > settings.max_frame_pixels:
        raise VideoError(
            Reason.TOO_LARGE,
            f"frames of {width}x{height} are over the limit of {settings.max_frame_pixels:,} pixels. "
            "Raise max_frame_pixels.",
        )


def _display_matrix(frame: av.VideoFrame) -> bytes | None:
    """PyAV frees the tags of all side data that it shows, and FFmpeg then frees them again, which ends the process.

    A PNG's colour profile has such a tag, its name. So the profile is taken off a copy of the frame first.
    """
    matrix = filtered(frame, ("sidedata", "mode=delete:type=ICC_PROFILE")).side_data.get("DISPLAYMATRIX")
    return None if matrix is None else bytes(matrix)


@dataclass(frozen=True)
class Geometry:
    """One clip's way from a decoded frame to a stored one: cut off the bars, scale, flip, transpose, crop."""

    width: int
    height: int
    """The size to scale to, in the frame's own orientation."""
    flip_rows: bool
    flip_columns: bool
    transpose: bool
    shape: Size
    """The stored frames' height and width."""
    bars: Bars = NO_BARS
    upscale: float = 1

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction, settings: Settings, bars: Bars = NO_BARS) -> "Geometry":
        """Raise Unfit if the picture is too small for `size_multiple`."""
        check_frame_size(frame.width, frame.height, settings)
        # The display matrix takes a stored (x, y) to (a x + c y, b x + d y). It can mirror, too.
        a, b, c, d = 1, 0, 0, 1
        if (matrix := _display_matrix(frame)) is not None:
            a, b, _, c, d = struct.unpack_from("=5i", matrix)
        transpose = abs(b) + abs(c) > abs(a) + abs(d)
        *_, height, width = bars.inside(frame.height, frame.width)
        rows, columns = Fraction(height), shown_width(width, pixel_aspect, settings)
        sized = sizing(columns, rows, settings) if transpose else sizing(rows, columns, settings)
        height, width = sized.scaled[::-1] if transpose else sized.scaled
        if max(width, height) > _LARGEST_JPEG_SIDE:
            raise VideoError(Reason.TOO_LARGE, f"frames would be scaled to {width}x{height}. Set size instead.")
        if not all(sized.kept):
            detail = f"the picture has a side of {min(sized.scaled)}, and size_multiple is {settings.size_multiple}."
            raise Unfit.of("size_multiple", detail)
        flips = (c < 0, b < 0) if transpose else (d < 0, a < 0)
        return cls(width, height, *flips, transpose, sized.kept, bars, float(sized.upscale))

    @property
    def uncropped(self) -> Size:
        """The scaled picture's height and width when it is upright."""
        return (self.width, self.height) if self.transpose else (self.height, self.width)

    @property
    def crop(self) -> bool:
        return self.shape != self.uncropped

    def without_bars(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self.bars == NO_BARS:
            return frame
        top, left, height, width = self.bars.inside(frame.height, frame.width)
        return filtered(frame, ("crop", f"{width}:{height}:{left}:{top}:exact=1"))

    @property
    def parts_chroma(self) -> bool:
        """Whether the crop begins between two of 4:2:0's chroma samples."""
        flips = (self.flip_columns, self.flip_rows) if self.transpose else (self.flip_rows, self.flip_columns)
        sides = zip(self.uncropped, self.shape, flips, strict=True)
        return self.crop and any(crop_margin(whole, kept) % 2 or (flip and whole % 2) for whole, kept, flip in sides)

    def arrange(self, image: Image, halved: bool = False) -> Image:
        """Turn and crop a scaled image or plane, or a plane of chroma that is `halved`."""
        if not (self.flip_rows or self.flip_columns or self.transpose or self.crop):
            return image
        image = image[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        if self.transpose:
            image = image.swapaxes(0, 1)
        if self.crop:
            top, left = (margin >> halved for margin in map(crop_margin, self.uncropped, self.shape))
            height, width = ((side + halved) >> halved for side in self.shape)
            image = image[top : top + height, left : left + width]
        return np.ascontiguousarray(image)
