"""Makes a decoded frame look as a player shows it, at the size that is asked for."""

from functools import cache
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from clipshard.errors import Reason, VideoError
from clipshard.media.picture import hdr
from clipshard.media.picture.colour import LUMA_WEIGHTS, to_jpeg_colours
from clipshard.media.picture.filters import filtered
from clipshard.media.picture.geometry import Geometry, Image

cv2.setNumThreads(1)  # There is a process on every core already.

_UNTAGGED, _RESERVED, _BT2020_CONSTANT, _BT2020 = 2, 3, 10, 9
_CAREFUL = Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


Planes = tuple[Image, Image, Image]


class Renderer:
    """Renders frames as RGB or as YUV planes. It keeps its scaler, which is costly to set up, from frame to frame.

    With `like_opencv`, bilinear scaling gives the pixels of OpenCV's reader and its `resize`.
    """

    def __init__(self, interpolation: str, like_opencv: bool = False) -> None:
        self._filter = Interpolation[interpolation.upper()]
        self._plain_resize = like_opencv and interpolation == "bilinear"
        self._scaler, self._unpacker = VideoReformatter(), VideoReformatter()

    def rgb(self, frame: av.VideoFrame, geometry: Geometry) -> Image:
        """Return the frame as uint8 [height, width, 3]."""
        frame, size = self._on_black(_progressive(geometry.without_bars(frame))), (geometry.width, geometry.height)
        scaled = (frame.width, frame.height) if self._plain_resize else size
        if frame.color_trc in (hdr.PQ, hdr.HLG):
            deep = self._scale(frame, scaled, "rgb48le", self._filter | _CAREFUL).to_ndarray()
            image = hdr.tone_map(deep.astype(np.uint16, copy=False), frame.color_trc, frame.color_primaries)
        else:
            flags = Interpolation.BICUBIC if self._plain_resize else self._filter | _CAREFUL
            image = cast(Image, self._scale(frame, scaled, "rgb24", flags).to_ndarray())
        if scaled != size:
            image = cast(Image, cv2.resize(image, size, interpolation=cv2.INTER_LINEAR))
        return np.ascontiguousarray(geometry.arrange(image))

    def planes(self, frame: av.VideoFrame, geometry: Geometry) -> Planes | Image:
        """Return the frame as 4:2:0 planes in JPEG's colours, or as RGB if it would have to go through RGB anyway."""
        name, matrix = frame.format.name, _matrix(frame)
        is_yuv = name.startswith(("yuv", "nv")) and matrix in LUMA_WEIGHTS
        if not is_yuv or frame.color_trc in (hdr.PQ, hdr.HLG) or _may_be_transparent(name):
            return self.rgb(frame, geometry)
        full_range = frame.color_range == ColorRange.JPEG or name.startswith("yuvj")
        # A crop can begin between two chroma samples, so there the chroma is halved after it.
        is_parted = geometry.parts_chroma
        pixel_format = ("yuvj" if name.startswith("yuvj") else "yuv") + ("444p" if is_parted else "420p")
        scaled, size = _progressive(geometry.without_bars(frame)), (geometry.width, geometry.height)
        if name != pixel_format or (scaled.width, scaled.height) != size:
            scaled = self._scale(scaled, size, pixel_format, self._filter)
        planes = [
            geometry.arrange(_as_array(plane), at > 0 and not is_parted) for at, plane in enumerate(scaled.planes)
        ]
        if is_parted:
            half = [(side + 1) // 2 for side in geometry.shape[::-1]]
            planes[1:] = [cast(Image, cv2.resize(p, half, interpolation=cv2.INTER_AREA)) for p in planes[1:]]
        luma, blue, red = to_jpeg_colours(planes, matrix, full_range)
        return luma, blue, red

    def grey(self, frame: av.VideoFrame, width: int, height: int) -> Image:
        """Return the brightness of the frame as it is coded, from 0 to 255."""
        return _as_array(self._scale(frame, (width, height), "gray", Interpolation.BILINEAR).planes[0])

    def _on_black(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Lay a transparent frame on black. That comes before scaling, which would let hidden colours seep in."""
        if not _may_be_transparent(frame.format.name):
            return frame
        deep = frame.color_trc in (hdr.PQ, hdr.HLG)
        frame.colorspace = _matrix(frame)
        pixel_formats = ("rgba64le", "rgb48le") if deep else ("rgba", "rgb24")
        image = self._unpacker.reformat(
            frame, format=pixel_formats[0], interpolation=self._filter | _CAREFUL, threads=1
        ).to_ndarray()
        alpha, opaque = cv2.extractChannel(image, 3), 65535 if deep else 255
        if alpha.min() == opaque:
            return frame
        colours = cv2.multiply(cv2.cvtColor(image, cv2.COLOR_RGBA2RGB), cv2.merge([alpha] * 3), scale=1 / opaque)
        laid = av.VideoFrame.from_ndarray(cast(Image, colours), pixel_formats[1])
        laid.color_trc, laid.color_primaries = frame.color_trc, frame.color_primaries
        return laid

    def _scale(self, frame: av.VideoFrame, size: tuple[int, int], pixel_format: str, flags: int) -> av.VideoFrame:
        frame.colorspace = _matrix(frame)
        try:
            return self._scaler.reformat(frame, *size, pixel_format, interpolation=flags, threads=1)
        except av.error.MemoryError:
            raise
        except av.FFmpegError as error:
            self._scaler = VideoReformatter()
            raise VideoError(
                Reason.UNSUPPORTED,
                f"{frame.width}x{frame.height} {frame.format.name} frames with colour matrix {frame.colorspace} "
                f"can't be converted ({error.strerror}).",
            ) from None


def _as_array(plane: av.video.plane.VideoPlane) -> Image:
    top_row = max(0, -plane.line_size) * (plane.height - 1)  # Some codecs store the rows from the bottom up.
    return np.ndarray((plane.height, plane.width), np.uint8, memoryview(plane), top_row, (plane.line_size, 1))


@cache
def _may_be_transparent(pixel_format: str) -> bool:
    described = av.VideoFormat(pixel_format)
    return described.has_palette or len(described.components) in (2, 4)


def _matrix(frame: av.VideoFrame) -> int:
    """Return the frame's colour matrix, with the tags that encoders set by mistake put right."""
    matrix = frame.colorspace
    if matrix == _RESERVED or (matrix == 0 and frame.format.name.startswith("yuv")):
        return _UNTAGGED
    return _BT2020 if matrix == _BT2020_CONSTANT else matrix


def _progressive(frame: av.VideoFrame) -> av.VideoFrame:
    """Return an interlaced frame's first field, which is the picture at the frame's own time.

    Filters that look at neighbouring frames would make a frame's pixels depend on which others were decoded.
    """
    if not frame.interlaced_frame or frame.height < 4:
        return frame
    even = f"{frame.width}:{frame.height // 2 * 2}:0:0:exact=1"
    return filtered(frame, ("crop", even), ("separatefields", ""))
