"""Where a clip's frames and sound come from. Readers and features ask this, and never learn what is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from clipshard.records.formats.base import Image, Sound


class ClipMedia(ABC):
    """A record is one (`Contents`), and so are a video (`VideoMedia`) and a decoder's raw output (`RawMedia`)."""

    @abstractmethod
    def timestamps(self) -> Sequence[int]:
        """Return each frame's time in the source's microseconds."""

    @abstractmethod
    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        """Yield all frames as RGB, or those with these numbers, which rise."""

    def reduced_frames(self, steps: Sequence[int], most: int) -> tuple[int, Iterator[Image]]:
        """Return by what factor the frames' sides are divided, and the frames. It is a power of 2 up to `most`."""
        return 1, self.frames(steps)

    def sound(self, start: int = 0, count: int | None = None) -> Sound | None:
        """Return the clip's samples, up to `count` of them from `start` on, or None if it has none to give."""
        return None

    def mono(self, rate: int) -> Sound | None:
        """Return all of its sound as one channel."""
        if (sound := self.sound()) is None or sound.ndim == 1:
            return sound
        from clipshard.media.sound.downmix import mono_of  # It loads PyAV.

        return mono_of(sound, rate)
