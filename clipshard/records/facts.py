"""What decoding found out about a clip. Each fact is a column of the index."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clipshard.flow import pickled_by_values


@pickled_by_values
@dataclass(frozen=True, slots=True)
class ClipFacts:
    """A fact that is added here needs a default, which older datasets then get."""

    start_us: int
    end_us: int
    clamped: bool = False
    frames: int = 0
    """How many frames were sampled, whether or not they are stored. A sound file has none."""
    height: int = 0
    width: int = 0
    frame_rate: float = 0.0
    sample_rate: int = 0
    """0 if no sound was decoded."""
    num_samples: int = 0
    has_audio: bool = False
    source_height: int = 0
    source_width: int = 0
    timestamps: tuple[int, ...] = ()
    """The frames' times, for the packed layout, whose records have no place for them."""
    frame_times: bytes = b""
    """The frames' times for every layout, as `pack_times` writes them."""
    flip_rows: bool = False
    flip_columns: bool = False
    transpose: bool = False
    """The source's coded picture was flipped, and then transposed, to stand upright."""
    uncropped_height: int = 0
    uncropped_width: int = 0
    """The upright picture's size before `center_crop`, or 0 if it is not known."""
    notes: tuple[str, ...] = ()
    transform_inputs: str = ""
    """A hash of what `frame_transform` was told of the clip, if it has a second parameter."""

    @property
    def seconds(self) -> float:
        return (self.end_us - self.start_us) / 1e6

    def of_sound_alone(self) -> "ClipFacts":
        """Return the facts that the clip has in a build which decodes no frames."""
        sound = {name: getattr(self, name) for name in ("sample_rate", "num_samples", "has_audio", "notes")}
        return ClipFacts(self.start_us, self.end_us, self.clamped, **sound)

    def times_us(self) -> list[int]:
        """Return the frames' times in the source. The oldest records have them in the record alone."""
        if not self.frame_times:
            return list(self.timestamps)
        times: list[int] = np.cumsum(np.frombuffer(zlib.decompress(self.frame_times), "<i8")).tolist()
        return times


def pack_times(times_us: Sequence[int]) -> bytes:
    """Return times as their compressed differences, so that evenly spaced ones take a few bytes in the index."""
    return zlib.compress(np.diff(np.array(times_us, np.int64), prepend=0).astype("<i8").tobytes())
