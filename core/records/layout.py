"""What a record layout must offer.

A record is two serialized SequenceExamples end to end, which parse as their merge: a small head with all that
comes from the manifest, and then the media. So a record can get a new label without its media being parsed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from clipshard.rows import Row

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class ClipFacts(NamedTuple):
    """What decoding found out about a clip."""

    start_us: int
    end_us: int
    clamped: bool
    frames: int
    height: int
    width: int
    frame_rate: float
    sample_rate: int
    """0 if no sound is stored."""
    num_samples: int
    has_audio: bool
    source_height: int
    source_width: int
    timestamps: tuple[int, ...] = ()
    """The sample times, for a layout whose records have no place for them."""


@dataclass(frozen=True)
class Contents:
    """A parsed record, with its frames still as they are stored."""

    frames: Sequence[bytes]
    timestamps: Sequence[int]
    sound: "NDArray[np.float32] | None"
    label_numbers: Sequence[int]
    labels: Sequence[str]
    caption: str | None


class Layout(Protocol):
    stores_jpeg: bool
    """Whether `media` takes each frame as a JPEG, with its time, or else as raw RGB."""

    def head(self, row: Row, clip_id: str, facts: ClipFacts) -> bytes: ...

    def media(self, frames: Sequence[bytes], times_us: Sequence[int], sound: "NDArray[np.float32] | None") -> bytes: ...

    def parse(self, record: bytes, facts: ClipFacts) -> Contents:
        """Raise ValueError if the record is not in this layout."""

    def image(self, frame: bytes, facts: ClipFacts) -> "NDArray[np.uint8]":
        """Return one of `Contents.frames` as RGB, or raise ValueError."""
