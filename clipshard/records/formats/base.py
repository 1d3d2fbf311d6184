"""What a way of storing frames, or sound, must offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.lazy import step_bytes
from clipshard.records.protos import Parsed

Image = NDArray[np.uint8]
"""RGB, as [height, width, 3]."""
Planes = tuple[Image, Image, Image]
"""Y, Cb and Cr at 4:2:0, in JPEG's colours: the BT.601 matrix, at full range."""
Sound = NDArray[np.float32]
"""As [samples], or in stereo as [samples, 2]."""


def by_sample(interleaved: Sound, channels: int) -> Sound:
    return interleaved if channels == 1 else interleaved.reshape(-1, channels)


class FrameWriter:
    """Takes one clip's frames as they are decoded. This base keeps none of them."""

    size = 0
    """The bytes that the frames so far will take in the record."""

    def append(self, encoded: Any) -> None:
        """Take what `FrameFormat.encode` made of the next frame."""

    def store(self, example: Any) -> None:
        """Add all the frames to a SequenceExample."""


class FrameFormat(ABC):
    """A frozen dataclass, whose fields are the settings that it reads."""

    label: ClassVar[str | None] = None
    """The value of `image/format`."""
    takes_planes: ClassVar[bool] = False
    """Whether `encode` takes Planes as well as an Image, which spares most videos a conversion."""
    holds_source_packets: ClassVar[bool] = False
    """Whether `decode` runs FFmpeg on a user's own bytes, which a build does only in a process that it can stop."""
    bytes_a_pixel: ClassVar[float]
    """On the low side, since a clip that would be too large by this figure is refused before it is decoded."""
    most_reduction: ClassVar[int] = 1
    """The largest power of 2 by which `decode_reduced` can divide a frame's sides."""

    def encode(self, picture: Any) -> Any:
        """Do the work on a frame that the clips which overlap at it can share."""
        return picture

    @abstractmethod
    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter: ...

    @abstractmethod
    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        """Yield the frames with these numbers, which rise. Raise LookupError or ValueError for a bad record."""

    def decode_reduced(self, record: Parsed, facts: ClipFacts, steps: Sequence[int], factor: int) -> Iterator[Image]:
        """Like `decode`, but cheaper: a pixel stands for a square of `factor`, which is at most `most_reduction`."""
        return self.decode(record, facts, steps)

    def decode_grey(self, record: Parsed, facts: ClipFacts, steps: Sequence[int], factor: int) -> Iterator[Image]:
        """Like `decode_reduced`, but as [height, width] of brightness, in whole squares alone, if that is cheaper."""
        return self.decode_reduced(record, facts, steps, factor)

    def timestamps(self, record: Parsed, facts: ClipFacts) -> Sequence[int]:
        return [step.int64_list.value[0] for step in record.lists[keys.TIMESTAMP]]

    def count(self, record: Parsed, facts: ClipFacts) -> int:
        """Return how many frames the record holds, without decoding them."""
        return len(record.lists[keys.TIMESTAMP])


def store_timestamps(example: Any, times_us: Sequence[int]) -> None:
    steps = example.feature_lists.feature_list.add(key=keys.TIMESTAMP).value.feature
    for time in times_us:
        steps.add().int64_list.value.append(time)


class ImageFormat(FrameFormat):
    """A format with an image file a step in `image/encoded`. It needs only `encode` and `decode_image`."""

    @abstractmethod
    def decode_image(self, data: memoryview) -> Image: ...

    def writer(self, shape: tuple[int, int], times_us: Sequence[int], rate: float) -> FrameWriter:
        return _ImageWriter(times_us)

    def decode(self, record: Parsed, facts: ClipFacts, steps: Sequence[int]) -> Iterator[Image]:
        return map(self.decode_image, step_bytes(record.lists[keys.IMAGE], steps))

    def count(self, record: Parsed, facts: ClipFacts) -> int:
        return len(record.lists[keys.IMAGE])


class BytesWriter(FrameWriter):
    def __init__(self, times_us: Sequence[int]) -> None:
        self.times_us, self.frames = times_us, list[bytes]()

    def append(self, encoded: bytes) -> None:
        self.frames.append(encoded)
        self.size += len(encoded)


class _ImageWriter(BytesWriter):
    def store(self, example: Any) -> None:
        steps = example.feature_lists.feature_list.add(key=keys.IMAGE).value.feature
        for image in self.frames:
            steps.add().bytes_list.value.append(image)
        store_timestamps(example, self.times_us)


class SoundFormat(ABC):
    bytes_a_sample: ClassVar[float]

    @abstractmethod
    def store(self, example: Any, sound: Sound, rate: int) -> None:
        """Add a clip's sound to a SequenceExample."""

    @abstractmethod
    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> Sound | None:
        """Return up to `count` samples from `start` on. Raise LookupError or ValueError for a bad record."""
