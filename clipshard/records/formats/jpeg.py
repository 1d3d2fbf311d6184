"""`frame_format: jpeg`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import simplejpeg

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import Image, ImageFormat, Planes
from clipshard.records.lazy import step_bytes
from clipshard.records.protos import Parsed


@dataclass(frozen=True)
class Jpeg(ImageFormat):
    jpeg_quality: int

    label = "JPEG"
    takes_planes = True
    bytes_a_pixel = 0.1
    most_reduction = 8

    def encode(self, picture: Image | Planes) -> bytes:
        if not isinstance(picture, tuple):
            return bytes(simplejpeg.encode_jpeg(picture, self.jpeg_quality, "RGB", "420"))
        luma, blue, red = picture
        return bytes(simplejpeg.encode_jpeg_yuv_planes(_with_even_margin(luma), blue, red, quality=self.jpeg_quality))

    def decode_image(self, data: memoryview) -> Image:
        return np.asarray(simplejpeg.decode_jpeg(data, "RGB"), np.uint8)

    def decode_reduced(self, record: Parsed, facts: ClipFacts, steps: Sequence[int], factor: int) -> Iterator[Image]:
        height, width = -(-facts.height // factor), -(-facts.width // factor)
        for data in step_bytes(record.lists[keys.IMAGE], steps):
            yield np.asarray(simplejpeg.decode_jpeg(data, "RGB", min_height=height, min_width=width), np.uint8)

    def decode_grey(self, record: Parsed, facts: ClipFacts, steps: Sequence[int], factor: int) -> Iterator[Image]:
        height, width = -(-facts.height // factor), -(-facts.width // factor)
        for data in step_bytes(record.lists[keys.IMAGE], steps):
            grey = simplejpeg.decode_jpeg(data, "GRAY", min_height=height, min_width=width)
            yield np.asarray(grey[: facts.height // factor, : facts.width // factor, 0], np.uint8)


def _with_even_margin(luma: Image) -> Image:
    """The JPEG encoder reads a plane up to an even width and height, so the bytes there must be ours."""
    height, width = luma.shape
    if height % 2 or width % 2:
        padded = np.empty((height + height % 2, width + width % 2), np.uint8)  # np.pad is much slower.
        padded[:height, :width], padded[:height, width:] = luma, luma[:, -1:]
        padded[height:] = padded[height - 1]
        return padded[:height, :width]
    return luma
