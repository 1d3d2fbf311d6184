"""Optical flow as MediaSequence stores it: a JPEG a step, with x in red, y in green, and nothing in blue."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from clipshard.notes import Note
from clipshard.records.array_type import ArrayType, step_times
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import TensorSpec, ValueSpec
from clipshard.records.fields import Field
from clipshard.records.lazy import step_bytes
from clipshard.records.protos import Parsed, floats, integers, texts
from clipshard.records.record_format import Contents
from clipshard.records.views import View, ViewShape, zero_padded

KEY = "FORWARD_FLOW/image/encoded"
SATURATION = 20
"""The bytes 0 and 255 stand for this many pixels, or more, in either direction."""

_QUALITY = 95
_MANY = 0.01
"""The share of a clip's values that must saturate for a note."""


@dataclass(frozen=True)
class _Encoded:
    images: list[bytes]
    saturated: float
    """The sum of each step's share of values that the bytes can't hold."""


def _encode(flow: NDArray[np.float32]) -> bytes:
    image = np.zeros((*flow.shape[:2], 3), np.uint8)
    levels = np.rint(255 * np.clip((flow + SATURATION) / (2 * SATURATION), 0, 1)).astype(np.uint8)
    image[..., 0], image[..., 1] = levels[..., 0], levels[..., 1]  # Both at once would be copied two bytes at a time.
    return bytes(simplejpeg.encode_jpeg(image, _QUALITY, "RGB", "444"))


def _beside(key: str, name: str) -> str:
    return f"{key.removesuffix('/encoded')}/{name}"


def record_keys(key: str) -> set[str]:
    names = ("timestamp", "format", "channels", "height", "width", "saturation")
    return {key, *(_beside(key, name) for name in names)}


class Flow(ArrayType):
    """Step k is the motion from frame k to the next."""

    lies_on_picture = True

    def usual_key(self, name: str, runs_by: str) -> str:
        return KEY

    def checked(self, field: Field, value: Iterable[NDArray[np.float32]], facts: ClipFacts) -> _Encoded:
        """The steps are encoded one by one, since as floats they are larger than the raw frames."""
        steps = [(_encode(step), np.count_nonzero(np.abs(step) > SATURATION) / step.size) for step in value]
        return _Encoded([image for image, _ in steps], sum(share for _, share in steps))

    def declared(self, field: Field, value: _Encoded) -> Field:
        return dataclasses.replace(field, shape=(None, None, 2))

    def notes(self, value: _Encoded) -> Sequence[Note]:
        return (Note.SATURATED_FLOW,) if value.saturated > _MANY * len(value.images) else ()

    def store(self, example: Any, field: Field, value: _Encoded, facts: ClipFacts) -> None:
        for name, values in {
            "channels": integers([3]),
            "format": texts(["JPEG"]),
            "height": integers([facts.height]),
            "saturation": floats([SATURATION]),
            "width": integers([facts.width]),
        }.items():
            example.context.feature.add(key=_beside(field.key, name), value=values)
        lists = example.feature_lists.feature_list
        steps, times = (lists.add(key=key).value.feature for key in (field.key, _beside(field.key, "timestamp")))
        for image, time in zip(value.images, step_times(field, len(value.images), facts), strict=True):
            steps.add().bytes_list.value.append(image)
            times.add().int64_list.value.append(time)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> NDArray[Any]:
        size = [record.context[_beside(field.key, side)].int64_list.value[0] for side in ("height", "width")]
        limit = record.context[_beside(field.key, "saturation")].float_list.value[0]
        levels, stored = np.linspace(-limit, limit, 256).astype(field.dtype), record.lists[field.key]
        chosen = range(len(stored)) if steps is None else steps
        flow = np.empty((len(chosen), *size, 2), field.dtype)
        for place, image in enumerate(step_bytes(stored, chosen)):
            flow[place] = levels[simplejpeg.decode_jpeg(image, "RGB")[..., :2]]
        return flow

    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        return TensorSpec(field.dtype, (shape.steps and shape.steps - 1, *shape.size, 2))

    def follow(self, contents: Contents, field: Field, view: View) -> NDArray[Any]:
        """Return the flow from each frame but the last to the next stored one. Nothing moves in the padding."""
        selection, region = view.selection, view.region
        stored = contents.value(field, selection.steps[: selection.length - 1].tolist())
        taken = np.array([region.flow(step) for step in stored], field.dtype).reshape(-1, *region.size, 2)
        return zero_padded(taken, len(selection.grid) - 1)
