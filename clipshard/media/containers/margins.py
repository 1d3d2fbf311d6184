"""The margins that a container tells players to hide: an MP4's clean aperture, and Matroska's PixelCrop."""

import struct
from dataclasses import dataclass
from fractions import Fraction

from clipshard.media.containers.mp4 import TrackHeader

_PIXEL_WIDTH, _PIXEL_HEIGHT = 0xB0, 0xBA
_CROP_LEFT, _CROP_RIGHT, _CROP_TOP, _CROP_BOTTOM = 0x54CC, 0x54DD, 0x54BB, 0x54AA


@dataclass(frozen=True)
class Margins:
    """Pixels to hide at each side of a frame of `width` by `height`. Frames of another size are left whole."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int

    @property
    def shown(self) -> tuple[int, int]:
        """The width and height of what is left."""
        return self.width - self.left - self.right, self.height - self.top - self.bottom

    def crop_arguments(self) -> str:
        """Return the arguments of FFmpeg's crop filter."""
        fits, (width, height) = f"eq(iw,{self.width})*eq(ih,{self.height})", self.shown
        return f"w='if({fits},{width},iw)':h='if({fits},{height},ih)':x={self.left}:y={self.top}:exact=1"

    def upright(self, a: int, b: int, c: int, d: int) -> "Margins":
        """Return the margins of a frame that has been turned by this display matrix."""
        transpose = abs(b) + abs(c) > abs(a) + abs(d)
        flip_rows, flip_columns = (c < 0, b < 0) if transpose else (d < 0, a < 0)
        columns = (self.right, self.left) if flip_columns else (self.left, self.right)
        rows = (self.bottom, self.top) if flip_rows else (self.top, self.bottom)
        if transpose:
            return Margins(self.height, self.width, *rows, *columns)
        return Margins(self.width, self.height, *columns, *rows)


def clean_aperture(track: TrackHeader) -> Margins | None:
    """The box gives the size that is shown, and how far its centre is from the frame's, as four fractions."""
    if len(track.clean_aperture) < 32:
        return None
    numbers = struct.unpack(">8i", track.clean_aperture)
    if not all(numbers[1::2]):
        return None
    width, height, across, down = (Fraction(*numbers[at : at + 2]) for at in range(0, 8, 2))
    left, top = int((track.width - width) / 2 + across), int((track.height - height) / 2 + down)
    right, bottom = track.width - left - round(width), track.height - top - round(height)
    return _if_sensible(Margins(track.width, track.height, left, right, top, bottom))


def pixel_crop(fields: dict[int, int]) -> Margins | None:
    """`fields` are those of a Matroska track's Video element."""
    ids = (_PIXEL_WIDTH, _PIXEL_HEIGHT, _CROP_LEFT, _CROP_RIGHT, _CROP_TOP, _CROP_BOTTOM)
    return _if_sensible(Margins(*(fields.get(element, 0) for element in ids)))


def _if_sensible(margins: Margins) -> Margins | None:
    sides = (margins.left, margins.right, margins.top, margins.bottom)
    return margins if any(sides) and min(sides) >= 0 and min(margins.shown) > 0 else None
