"""What decoding found out about a clip. Each fact is a column of the index."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clipshard.flow import pickled_by_values
from clipshard.notes import Note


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
    """The upright picture's scaled size before it was cropped, or 0 if it is not known."""
    notes: tuple[str, ...] = ()
    transform_inputs: str = ""
    """A hash of what `frame_transform` was told of the clip, if it has a second parameter."""
    audio_channels: int = 1
    source_frame_rate: float = 0.0
    """The mean of the clip's own frames in the source. This and `upscale` are 0 before format 6."""
    upscale: float = 0.0
    bar_top: float = 0.0
    bar_bottom: float = 0.0
    bar_left: float = 0.0
    bar_right: float = 0.0
    """The shares of the source's coded picture that `crop_bars` cut off."""
    unused_us: int = 0
    """How much earlier `frame_counts` made it end."""

    @property
    def seconds(self) -> float:
        return (self.end_us - self.start_us) / 1e6

    @property
    def uncut_end_us(self) -> int:
        return self.end_us + self.unused_us

    def of_sound_alone(self) -> "ClipFacts":
        """Return the facts that the clip has in a build which decodes no frames."""
        sound = {name: getattr(self, name) for name in ("sample_rate", "num_samples", "has_audio", "audio_channels")}
        notes = tuple(note for note in self.notes if note == Note.CANCELLED_SOUND)
        return ClipFacts(self.start_us, self.end_us, self.clamped, notes=notes, **sound)

    def times_us(self) -> list[int]:
        """Return the frames' times in the source. The oldest records have them in the record alone."""
        if not self.frame_times:
            return list(self.timestamps)
        times: list[int] = np.cumsum(np.frombuffer(zlib.decompress(self.frame_times), "<i8")).tolist()
        return times


def pack_times(times_us: Sequence[int]) -> bytes:
    """Return times as their compressed differences, so that evenly spaced ones take a few bytes in the index."""
    return zlib.compress(np.diff(np.array(times_us, np.int64), prepend=0).astype("<i8").tobytes())
