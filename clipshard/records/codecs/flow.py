"""Optical flow as MediaSequence stores it: a JPEG a step, with x in red, y in green, and nothing in blue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, floats, integers, texts

KEY = "FORWARD_FLOW/image/encoded"
SATURATION = 20
"""The bytes 0 and 255 stand for this many pixels, or more, in either direction."""

_QUALITY = 95


@dataclass(frozen=True, kw_only=True)
class EncodedFlow:
    """A clip's flow, encoded a step at a time, since as floats it is larger than the raw frames."""

    images: Sequence[bytes]
    height: int
    width: int

    def __len__(self) -> int:
        return len(self.images)


def encode(flow: NDArray[np.float32]) -> bytes:
    image = np.zeros((*flow.shape[:2], 3), np.uint8)
    image[..., :2] = np.rint(255 * np.clip((flow + SATURATION) / (2 * SATURATION), 0, 1))
    return bytes(simplejpeg.encode_jpeg(image, _QUALITY, "RGB", "444"))


def _beside(key: str, name: str) -> str:
    return f"{key.removesuffix('/encoded')}/{name}"


def record_keys(key: str) -> set[str]:
    names = ("timestamp", "format", "channels", "height", "width", "saturation")
    return {key, *(_beside(key, name) for name in names)}


class FlowCodec:
    def store(self, example: Any, field: Field, value: EncodedFlow, times_us: Sequence[int]) -> None:
        for name, values in {
            "channels": integers([3]),
            "format": texts(["JPEG"]),
            "height": integers([value.height]),
            "saturation": floats([SATURATION]),
            "width": integers([value.width]),
        }.items():
            example.context.feature.add(key=_beside(field.key, name), value=values)
        lists = example.feature_lists.feature_list
        steps, times = (lists.add(key=key).value.feature for key in (field.key, _beside(field.key, "timestamp")))
        for image, time in zip(value.images, times_us, strict=True):
            steps.add().bytes_list.value.append(image)
            times.add().int64_list.value.append(time)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[Any]:
        size = [record.context[_beside(field.key, side)].int64_list.value[0] for side in ("height", "width")]
        limit = record.context[_beside(field.key, "saturation")].float_list.value[0]
        levels, stored = np.linspace(-limit, limit, 256).astype(field.dtype), record.lists[field.key]
        chosen = range(len(stored)) if steps is None else steps
        flow = np.empty((len(chosen), *size, 2), field.dtype)
        for place, step in enumerate(chosen):
            flow[place] = levels[simplejpeg.decode_jpeg(stored[step].bytes_list.value[0], "RGB")[..., :2]]
        return flow

    def length(self, record: Parsed, field: Field) -> int:
        return len(record.lists[field.key])
