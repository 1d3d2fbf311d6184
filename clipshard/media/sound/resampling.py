"""Changes the rate of sound with FFmpeg's resampler, which adds no delay."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

Sound = NDArray[np.float32]
"""As [samples], or in stereo as [samples, 2]."""

_BLOCK = 2**16


class Resampler:
    """Takes one unbroken sound in blocks."""

    def __init__(self, source_rate: int, rate: int, channels: int = 1) -> None:
        self.source_rate, self._layout = source_rate, "stereo" if channels == 2 else "mono"
        self._resampler = None if source_rate == rate else av.AudioResampler("flt", self._layout, rate, threads=1)

    def push(self, block: Sound) -> list[Sound]:
        if self._resampler is None:
            return [block]
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", self._layout)
        frame.sample_rate = self.source_rate
        return _samples(self._resampler.resample(frame))

    def finish(self) -> list[Sound]:
        return [] if self._resampler is None else _samples(self._resampler.resample(None))


def _samples(frames: list[av.AudioFrame]) -> list[Sound]:
    shapes = ((frame.samples, 2) if frame.layout.nb_channels == 2 else (frame.samples,) for frame in frames)
    return [
        np.ndarray(shape, np.float32, memoryview(each.planes[0])) for shape, each in zip(shapes, frames, strict=True)
    ]


def resample(sound: Sound, source_rate: int, rate: int) -> Sound:
    """Return mono sound at another rate, with its length rounded to the nearest sample."""
    if source_rate == rate:
        return sound
    result, at = np.zeros(round(len(sound) * rate / source_rate), np.float32), 0
    for block in _resampled(np.ascontiguousarray(sound, np.float32), Resampler(source_rate, rate)):
        room = result[at : at + len(block)]
        room[:], at = block[: len(room)], at + len(room)
    return result


def _resampled(sound: Sound, resampler: Resampler) -> Iterator[Sound]:
    for at in range(0, len(sound), _BLOCK):
        yield from resampler.push(sound[at : at + _BLOCK])
    if len(sound):
        yield from resampler.finish()
