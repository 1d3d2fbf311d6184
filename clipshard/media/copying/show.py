"""Reads a copied clip by the code that decodes sources, so that it looks the same as its source would."""

import dataclasses
import io
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from typing import Any

from clipshard.errors import VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding.builtin import BuiltinDecoder
from clipshard.media.decoding.interface import Decoder, Untrusted
from clipshard.media.decoding.output import Render
from clipshard.media.picture.geometry import Geometry
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Span
from clipshard.settings import Settings

_AS_IT_IS = Settings(fps="native", short_side="native", max_frame_pixels=sys.maxsize)
"""The build has held the frames against its own limit."""


def show_frames(
    video: bytes, shape: tuple[int, int, int], steps: Sequence[int], interpolation: str, as_planes: bool = False
) -> Iterator[Any]:
    """Yield the frames with these numbers, which rise, as RGB or as an encoder takes them.

    `shape` is the clip's: its number of frames, and their height and width when upright and with square pixels.
    A bad file raises ValueError.
    """
    renderer = Renderer(interpolation)
    try:
        with closing(BuiltinDecoder(VideoFile(io.BytesIO(video)), _AS_IT_IS)) as decoder:
            yield from _rendered(decoder, shape, deque(steps), renderer.planes if as_planes else renderer.rgb)
    except VideoError as error:
        raise ValueError(f"its video can't be decoded ({error.detail.rstrip('.')})") from None


def _rendered(decoder: Decoder, shape: tuple[int, int, int], left: deque[int], render: Render) -> Iterator[Any]:
    count, settings, geometry = shape[0], dataclasses.replace(_AS_IT_IS, size=shape[1:]), None
    for attempt in decoder.passes(Span(Fraction(0), None)):
        if flaws := attempt.timeline.flaws:
            raise flaws[0].error()
        if len(attempt.timeline.stamps) != count:
            raise ValueError(f"its video shows {len(attempt.timeline.stamps)} frames, and should show {count}")
        with suppress(Untrusted):
            for frame in attempt.frames(list(left)):
                geometry = geometry or Geometry.of(frame, Fraction(1), settings)
                left.popleft()
                yield render(frame, geometry)
            return
    raise ValueError("its video can't be decoded")
