"""Draws frames, sound and features small enough for the page."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from clipshard.media.units import MICROSECONDS
from clipshard.records.field_type import Drawing, Matrix
from clipshard.records.fields import Field
from clipshard.records.formats.base import Image
from clipshard.report.inspection.splits import spread

_QUALITY = 75
_COLUMNS, _HEAT_ROWS, _MOST_HEATMAPS = 320, 48, 2
_LEAST_PEAK = 0.001
"""A waveform is scaled to its own peak, but one below this would show noise as if it were sound."""


@dataclass(frozen=True)
class Outline:
    """A box, in its thumbnail's pixels."""

    x: float
    y: float
    width: float
    height: float
    name: str


@dataclass(frozen=True)
class Thumbnail:
    jpeg: str
    """In base 64."""
    width: int
    height: int
    seconds: float
    outlines: tuple[Outline, ...] = ()


@dataclass(frozen=True)
class Wave:
    points: str
    """Of an SVG polygon, in a box from (0, -100) to (319, 100) that the peak fills."""
    peak_db: int | None
    """None for silence."""


@dataclass(frozen=True)
class Heatmap:
    """A feature with time running to the right, and its first value at the bottom."""

    name: str
    jpeg: str


def _jpeg(image: Any, colours: str = "RGB") -> str:
    return base64.b64encode(simplejpeg.encode_jpeg(np.ascontiguousarray(image), _QUALITY, colours, "420")).decode()


def thumbnail(image: Image, time_us: int, long_side: int) -> Thumbnail:
    height, width = image.shape[:2]
    scale = min(long_side / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return Thumbnail(_jpeg(cv2.resize(image, size, interpolation=cv2.INTER_AREA)), *size, time_us / MICROSECONDS)


def wave(sound: NDArray[np.float32] | None) -> Wave | None:
    if sound is None or not len(sound):
        return None
    peak = float(np.abs(sound).max())
    starts, scale = np.arange(_COLUMNS) * len(sound) // _COLUMNS, -90 / peak if peak >= _LEAST_PEAK else 0
    upper, lower = (
        [f"{x},{y:.0f}" for x, y in enumerate(scale * edge.reduceat(sound, starts))]
        for edge in (np.maximum, np.minimum)
    )
    return Wave(" ".join([*upper, *reversed(lower)]), round(20 * np.log10(peak)) if scale else None)


def heatmaps(drawings: Mapping[Field, Drawing]) -> list[Heatmap]:
    """Draw the first features that have a vector, or a run of vectors, for each step."""
    matrices, drawn = [(field, each) for field, each in drawings.items() if isinstance(each, Matrix)], []
    for field, matrix in matrices[:_MOST_HEATMAPS]:
        values = matrix.take(spread(matrix.steps, _COLUMNS))
        if values.size:
            rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1).astype(np.float32)
            least, most = np.percentile(rows, [1, 99])
            levels = ((rows.T[::-1] - least) * (255 / ((most - least) or 1))).clip(0, 255).astype(np.uint8)
            sized = cv2.resize(levels, (_COLUMNS, _HEAT_ROWS), interpolation=cv2.INTER_NEAREST)
            drawn.append(Heatmap(field.name, _jpeg(cv2.applyColorMap(sized, cv2.COLORMAP_VIRIDIS), "BGR")))
    return drawn
