"""Works out to what size an upright picture is scaled, and how much of that is kept."""

import math
from dataclasses import dataclass
from fractions import Fraction

from clipshard.settings.media import MediaSettings
from clipshard.settings.shapes import Size


@dataclass(frozen=True)
class Sizing:
    scaled: Size
    kept: Size
    """The middle of the scaled picture. A side is 0 if the picture is too small for `size_multiple`."""
    upscale: Fraction
    """How many times larger than in the source things are."""


def crop_margin(whole: int, kept: int) -> int:
    """Return how much a crop takes off the top, or off the left."""
    return round((whole - kept) / 2)


def shown_width(width: int, pixel_aspect: Fraction, settings: MediaSettings) -> Fraction:
    is_anamorphic = settings.square_pixels and abs(pixel_aspect - 1) > Fraction(1, 100)
    return width * pixel_aspect if is_anamorphic else Fraction(width)


def sizing(height: Fraction, width: Fraction, settings: MediaSettings) -> Sizing:
    """Take the sides that a player shows."""

    def times(scale: Fraction) -> Size:
        return max(1, math.floor(height * scale + Fraction(1, 2))), max(1, math.floor(width * scale + Fraction(1, 2)))

    def covering(size: Size) -> Fraction:
        return max(size[0] / height, size[1] / width)

    def misfit(bucket: Size) -> tuple[Fraction, bool, Fraction]:
        """Of two with one shape, the better is the larger that needs no enlarging, or else the smaller."""
        stretch, scale = bucket[0] * width / (bucket[1] * height), covering(bucket)
        return max(stretch, 1 / stretch), scale > 1, scale if scale > 1 else -scale

    if settings.size:
        return Sizing(settings.size, settings.size, covering(settings.size))
    if settings.size_buckets:
        bucket = min(settings.size_buckets, key=misfit)
        return Sizing(times(covering(bucket)), bucket, covering(bucket))
    follows_short_side = isinstance(settings.short_side, int) and not settings.max_pixels
    scale = Fraction(settings.short_side) / min(height, width) if follows_short_side else Fraction(1)
    scaled = times(scale)
    if (most := settings.max_pixels) and scaled[0] * scaled[1] > most:
        scaled = max(1, math.isqrt(most * height // width)), max(1, math.isqrt(most * width // height))
        scale = min(Fraction(1), covering(scaled))
    rows, columns = (min(scaled),) * 2 if settings.center_crop else scaled
    multiple = settings.size_multiple or 1
    return Sizing(scaled, (rows - rows % multiple, columns - columns % multiple), scale)
