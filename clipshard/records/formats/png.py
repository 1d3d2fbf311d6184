"""`frame_format: png`, which loses nothing of the scaled frames."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

from clipshard.records.formats.base import Image, ImageFormat

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB = _FILTER_UP = 2


def _framed(kind: bytes, data: bytes) -> list[bytes]:
    return [len(data).to_bytes(4), kind, data, zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)]


@dataclass(frozen=True)
class Png(ImageFormat):
    """OpenCV and libdeflate are imported on use, since the readers of other formats do without them."""

    label = "PNG"
    bytes_a_pixel = 0.5

    def encode(self, picture: Image) -> bytes:
        """Store each row as its difference from the one above."""
        import deflate

        height, width = picture.shape[:2]
        rows, lines = picture.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
        lines[:, 0], lines[0, 1:] = _FILTER_UP, rows[0]
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
        header = struct.pack(">IIBBBBB", width, height, 8, _RGB, 0, 0, 0)
        chunks = {b"IHDR": header, b"IDAT": bytes(deflate.zlib_compress(lines, 1)), b"IEND": b""}
        return b"".join([_SIGNATURE, *(piece for chunk in chunks.items() for piece in _framed(*chunk))])

    def decode_image(self, data: memoryview) -> Image:
        import cv2

        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
        if image is None:
            raise ValueError("it has a frame that is not a PNG")
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
