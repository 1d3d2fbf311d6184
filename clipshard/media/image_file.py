"""Decodes still images."""

import io
import platform
import re
import struct
import warnings
from collections.abc import Mapping
from typing import Any

import av
import numpy as np

from clipshard.errors import Reason, VideoError
from clipshard.media.jpeg_layout import Layout, plain_layout
from clipshard.media.picture.geometry import check_frame_size
from clipshard.settings import Settings

_CODECS = {
    rb"\xff\xd8": "mjpeg",
    rb"\x89PNG": "png",
    rb"BM": "bmp",
    rb"RIFF": "webp",
    rb"II[*+]\0|MM\0[*+]": "tiff",
    rb"P[1-6]\s": "ppm",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "jpeg2000",
    rb"SDPX|XPDS": "dpx",
    rb"....ftypavif": "avif",
}
"""By a file's first bytes, since a name's ending may be wrong."""
_FOR_PILLOW = ("tiff", "avif", "tga")
"""FFmpeg gives some of these a blank picture or wrong colours without a word: tiles, floats, a fourth band, alpha."""
_BITS, _PHOTOMETRIC, _BANDS, _PLANAR, _SAMPLE_FORMAT = 258, 262, 277, 284, 339
"""Tags of TIFF."""


class ImageDecoder:
    """Decodes images one by one, and none depends on another. JPEGs that are laid out alike share a codec."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last: tuple[Layout, av.VideoCodecContext] | None = None

    def decode(self, data: bytes, name: str) -> av.VideoFrame:
        kind, settings = _kind_of(data, name), self._settings
        if kind in _FOR_PILLOW:
            return _by_pillow(data, kind, name, settings)
        layout = plain_layout(data) if kind == "mjpeg" else None
        last, self._last = self._last, None
        codec = last[1] if last and last[0] == layout else _new_codec(kind, settings)
        try:
            frames = codec.decode(av.Packet(data)) + ([] if layout else codec.decode(None))
        except av.error.MemoryError:
            raise
        except av.FFmpegError as error:
            if kind == "png" and b"eXIf" in data:  # FFmpeg gives a whole picture up for a fault in its EXIF.
                return _by_pillow(data, kind, name, settings)
            raise VideoError(Reason.DAMAGED, f"the image {name} can't be decoded ({error.strerror}).") from None
        if not frames or frames[0].is_corrupt or (kind == "mjpeg" and not layout and not _is_whole_jpeg(data)):
            raise VideoError(Reason.DAMAGED, f"the image {name} is cut short or damaged.")
        if "f32" in frames[0].format.name:
            raise _unsupported(name)
        check_frame_size(frames[0].width, frames[0].height, settings)
        self._last = (layout, codec) if layout else None
        return frames[0]


def _kind_of(data: bytes, name: str) -> str:
    by_ending = "tga" if name.lower().endswith(".tga") else None  # That format has no mark.
    kind = next((kind for mark, kind in _CODECS.items() if re.match(mark, data, re.DOTALL)), by_ending)
    if kind is None:
        formats = "JPEG, PNG, BMP, WebP, TIFF, AVIF, JPEG 2000, PNM, DPX or TGA"
        is_known = data and name.lower().endswith((".exr", ".heic", ".jxl"))
        raise VideoError(Reason.UNSUPPORTED if is_known else Reason.DAMAGED, f"{name} is not a {formats} image.")
    return kind


def _new_codec(kind: str, settings: Settings) -> av.VideoCodecContext:
    codec = av.CodecContext.create(kind, "r")
    assert isinstance(codec, av.VideoCodecContext)
    most = min(2**31 - 1, settings.max_frame_pixels * 2 + 2**16)
    codec.thread_count, codec.options = 1, {"err_detect": "crccheck+explode", "max_pixels": str(most)}
    if kind == "mjpeg" and platform.machine() in ("x86_64", "AMD64"):
        codec.options["idct"] = "xvid"  # JPEG allows any accurate transform, and on these processors it is the fastest.
    return codec


def _by_pillow(data: bytes, kind: str, name: str, settings: Settings) -> av.VideoFrame:
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of faults in the metadata, and of large sizes.
            tags = _tiff_tags(data) if kind == "tiff" else {}
            bits = max(tags.get(_BITS, [8]))
            if bits > 16 or max(tags.get(_SAMPLE_FORMAT, [1])) > 1:
                raise _unsupported(name)
            if bits > 8 and tags.get(_PLANAR) == 2 and tags.get(_BANDS, 1) > 1:
                raise _unsupported(name, "has a plane of 16 bits for each colour")
            Image.open(io.BytesIO(data), formats=[kind]).verify()
            image = Image.open(io.BytesIO(data), formats=[kind])
            check_frame_size(image.width, image.height, settings)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                levels = np.asarray(image).astype(np.uint16) << 16 - max(tags.get(_BITS, [16]))
                return av.VideoFrame.from_ndarray(~levels if tags.get(_PHOTOMETRIC) == 0 else levels, "gray16le")
            colours = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    except Image.DecompressionBombError as error:
        raise VideoError(Reason.TOO_LARGE, f"the image {name} is too large. {error}") from None
    except (OSError, SyntaxError, ValueError, TypeError, RuntimeError, OverflowError, struct.error):
        raise VideoError(Reason.DAMAGED, f"the image {name} is cut short, damaged or of a rare kind.") from None
    if image.has_transparency_data:
        return av.VideoFrame.from_ndarray(colours, "rgba")
    # Pillow keeps 8 bits of colour. A deep picture is handed on as one all the same, so that a dim one is counted.
    return av.VideoFrame.from_ndarray(*((colours * np.uint16(257), "rgb48le") if bits > 8 else (colours, "rgb24")))


def _tiff_tags(data: bytes) -> Mapping[int, Any]:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags, file = ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8]), io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags


def _unsupported(name: str, cause: str = "holds floats, signed or 32-bit numbers, with no set white") -> VideoError:
    return VideoError(Reason.UNSUPPORTED, f"the image {name} {cause}. Save it as a PNG of 8 or 16 bits.")


def _is_whole_jpeg(data: bytes) -> bool:
    """FFmpeg may fill in a JPEG's missing rows without a word. A whole one has an end mark after its last scan."""
    return data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")
