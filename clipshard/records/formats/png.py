"""`frame_format: png`, which loses nothing of the scaled frames."""

from dataclasses import dataclass

import numpy as np

from clipshard.records.formats.base import Image, ImageFormat


@dataclass(frozen=True)
class Png(ImageFormat):
    """OpenCV is imported on use, since the readers of other formats do without it."""

    label = "PNG"
    bytes_a_pixel = 0.5

    def encode(self, picture: Image) -> bytes:
        import cv2

        return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()

    def decode_image(self, data: memoryview) -> Image:
        import cv2

        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
        if image is None:
            raise ValueError("it has a frame that is not a PNG")
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
