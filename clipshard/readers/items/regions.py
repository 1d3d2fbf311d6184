"""Chooses the part of the picture that an item has, and takes it from frames, flow and boxes alike."""

import math
from dataclasses import replace

import numpy as np

from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.readers.items.sampling import evenly
from clipshard.records.views import Region, Size

_AREA, _FLIP = 2, 3
"""The purposes of a draw's further numbers."""
_MOST_STRETCH, _ATTEMPTS = 4 / 3, 10
"""Those of torchvision's RandomResizedCrop."""
_REDUCTIONS = (8, 4, 2)


def regions(options: ItemOptions, picture: Size, draw: Draw | None) -> list[Region]:
    """Return a region for each crop of `views`, or else one."""
    size = options.crop or picture
    if draw and isinstance(options.scale, tuple):
        height, width = _random_sides(picture, size, options.scale, draw.generator(_AREA))
    elif isinstance(options.scale, float):
        height, width = _sides(picture, size[1] / size[0], options.scale)
    else:
        height, width = size
    down, across, crops = picture[0] - height, picture[1] - width, options.views[1] if options.views else 1
    if draw and (options.augment or isinstance(options.scale, tuple)):
        corners = [(int(draw.top * (down + 1)), int(draw.left * (across + 1)))]
    elif across >= down:
        corners = [(down // 2, left) for left in evenly(across, crops)]
    else:
        corners = [(top, across // 2) for top in evenly(down, crops)]
    flip = bool(draw and options.flip and draw.generator(_FLIP).random() < 0.5)
    return [_aligned(Region(top, left, height, width, size, flip)) for top, left in corners]


def _sides(picture: Size, aspect: float, share: float) -> Size:
    """Return a rectangle of this width to height that has this share of the area, or else the largest that fits."""
    height = min(math.sqrt(share * picture[0] * picture[1] / aspect), picture[0], picture[1] / aspect)
    return max(round(height), 1), max(round(height * aspect), 1)


def _random_sides(picture: Size, size: Size, shares: tuple[float, float], random: np.random.Generator) -> Size:
    aspect = size[1] / size[0]
    for _ in range(_ATTEMPTS):
        area = random.uniform(*shares) * picture[0] * picture[1]
        stretched = aspect * _MOST_STRETCH ** random.uniform(-1, 1)
        height, width = round(math.sqrt(area / stretched)), round(math.sqrt(area * stretched))
        if 0 < height <= picture[0] and 0 < width <= picture[1]:
            return height, width
    nearest = min(max(picture[1] / picture[0], aspect / _MOST_STRETCH), aspect * _MOST_STRETCH)
    return _sides(picture, nearest, shares[1])


def _aligned(region: Region) -> Region:
    """Move the edges onto the pixels of the smallest picture that will do. Every format gets the same edges."""
    for factor in _REDUCTIONS:
        if region.height >= factor * region.size[0] and region.width >= factor * region.size[1]:
            top, left, height, width = (
                edge - edge % factor for edge in (region.top, region.left, region.height, region.width)
            )
            return replace(region, top=top, left=left, height=height, width=width, reduction=factor)
    return region
