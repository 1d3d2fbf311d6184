"""`optical_flow`: how far each pixel moves from one frame to the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.features.base import ClipView, Feature, Value
from clipshard.records.formats.base import Image
from clipshard.records.types import flow

_SHORTEST_SIDE = 64
"""Smaller frames are padded, since OpenCV's pyramid needs room for its patches."""
_REVISION = "2"
"""Raise this when a change gives other values."""


@dataclass(frozen=True, kw_only=True)
class OpticalFlow(Feature):
    """[frames - 1, H, W, 2], in pixels, x then y."""

    needs_frames = has_one_shape = True

    def revision(self) -> str:
        return _REVISION

    def record_keys(self, name: str) -> set[str]:
        return flow.record_keys(self.key or flow.KEY)

    def compute(self, clip: ClipView) -> Sequence[Value]:
        return [Value(dense_flow(clip.frames()), runs_by="frame", type="flow")]


def dense_flow(frames: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
    """Yield the flow from each frame to the next, by Dense Inverse Search."""
    import cv2

    search, before = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), None
    # These take half the preset's time, and align frames nearly as well.
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(2)
    for frame in frames:
        height, width = frame.shape[:2]
        margins = [(0, max(0, _SHORTEST_SIDE - side)) for side in (height, width)]
        grey = np.pad(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), margins, "edge")
        if before is not None:
            yield search.calc(before, grey, None)[:height, :width]  # type: ignore[call-overload]
        before = grey
