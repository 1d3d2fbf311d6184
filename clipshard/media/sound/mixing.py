"""Mixes decoded sound to one channel or two at one rate, and lays it on a clip's span."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Reason, VideoError
from clipshard.media.sound.downmix import BLOCK, downmix, to_stereo
from clipshard.media.sound.placing import find_stretches
from clipshard.media.sound.resampling import Resampler, Sound
from clipshard.notes import Note
from clipshard.settings import Settings
from clipshard.settings.media import STEREO

TimedFrame: TypeAlias = tuple[float | None, av.AudioFrame]
"""Decoded sound and its time in seconds, or None if the file gives it none. At least one frame has a time."""

_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_MARGIN = 3
"""Seconds of room for the sound that is decoded around a clip."""
_RATES = range(50, 2**24)
"""Others come from damaged headers, and would take gigabytes to resample."""
_MOST_POWER = 1.5
"""Sound within full scale has a mean square of 1 at most, and no codec's error adds this much."""


@dataclass(frozen=True)
class Mixed:
    samples: Sound
    """Silence where the file has no sound."""
    has_audio: bool
    notes: tuple[Note, ...] = ()


def mix_down(
    frames: Iterable[TimedFrame], start: Fraction, end: Fraction, settings: Settings, on_grid: bool = False
) -> Mixed:
    """Return the sound from `start` to `end`, from frames that reach a little further on both sides.

    With `on_grid`, for frames whose times are exact, the samples fall on the instants that they would if the whole file
    were resampled. Otherwise they may be up to half a sample off those.
    """
    count = round((end - start) * settings.sample_rate)
    chain = _Chain(settings.audio_channel, settings.sample_rate, count + _MARGIN * settings.sample_rate)
    chain.extend(frames, on_grid)
    first = round(start * settings.sample_rate) / settings.sample_rate if on_grid else float(start)
    if (samples := chain.laid(first, count)) is None:
        if settings.missing_audio == "fail":
            raise VideoError(Reason.NO_AUDIO, "the file has no sound during the clip, and missing_audio is fail.")
        return Mixed(chain.silence(count), has_audio=False)
    _limit(samples)
    return Mixed(samples, has_audio=True, notes=(Note.CANCELLED_SOUND,) if chain.cancels else ())


def _limit(samples: Sound) -> None:
    """Cut off what a lossy codec or the resampler has taken past full scale."""
    if not math.isfinite(peak := max(samples.max(), -samples.min())):
        raise VideoError(Reason.DAMAGED, "the sound holds values that are infinite, far too large, or not numbers.")
    if peak <= 1:
        return
    if np.square(samples, dtype=np.float64).mean() > _MOST_POWER:
        detail = (
            f"the sound was encoded far beyond full scale, with a peak of {peak:.3g}, and would be flattened. "
            "Convert it to floats (ffmpeg -c:a pcm_f32le), which are scaled to fit."
        )
        raise VideoError(Reason.UNSUPPORTED, detail)
    samples.clip(-1, 1, out=samples)


class _Chain:
    """Frames end to end, with the clip's channels and rate. Their times are judged once all are known."""

    def __init__(self, channel: int | str, rate: int, room: int) -> None:
        self._channel, self._rate = channel, rate
        self._sample_shape = (2,) if channel == STEREO else ()
        self._samples, self._filled = self.silence(room), 0
        self._times: list[float | None] = []
        self._lengths: list[float] = []
        self.cancels = False

    def silence(self, count: int) -> Sound:
        return np.zeros((count, *self._sample_shape), np.float32)

    def extend(self, frames: Iterable[TimedFrame], on_grid: bool) -> None:
        resampler = None
        for block in self._gathered(frames):
            if block.sample_rate not in _RATES:
                raise VideoError(Reason.DAMAGED, f"the sound claims a rate of {block.sample_rate:,} samples a second.")
            if resampler is None:
                resampler = Resampler(block.sample_rate, self._rate, *self._sample_shape)
                if on_grid:
                    self._lead_in(resampler)
            elif resampler.source_rate != block.sample_rate:
                self._append(resampler.finish())
                resampler = Resampler(block.sample_rate, self._rate, *self._sample_shape)
            self._append(resampler.push(self._mixed(block)))
        if resampler:
            self._append(resampler.finish())

    def laid(self, start: float, count: int) -> Sound | None:
        """Return `count` samples from `start` on, with each stretch at its time, or None if none reaches them."""
        stretches = find_stretches(np.array(self._times, np.float64), np.array(self._lengths)) if self._times else []
        bounds = pairwise([*(round(stretch.in_chain * self._rate) for stretch in stretches), self._filled])
        pieces = []
        for stretch, (low, high) in zip(stretches, bounds, strict=True):
            shift = round((stretch.in_file - start) * self._rate) - low
            if (first := max(low, -shift)) < (stop := min(high, self._filled, count - shift)):
                pieces.append((first + shift, self._samples[first:stop]))
        if len(pieces) == 1 and len(pieces[0][1]) == count:  # This is the usual case, and it needs no copy.
            return pieces[0][1]
        samples = self.silence(count)
        for at, piece in pieces:
            samples[at : at + len(piece)] = piece
        return samples if pieces else None

    def _append(self, blocks: list[Sound]) -> None:
        for block in blocks:
            first, self._filled = self._filled, self._filled + len(block)
            if self._filled > len(self._samples):
                self._samples = np.concatenate([self._samples[:first], self.silence(self._filled)])
            self._samples[first : self._filled] = block

    def _lead_in(self, resampler: Resampler) -> None:
        """Begin the chain with silence, back to the last instant at which both rates have a sample."""
        rate = resampler.source_rate
        if count := round((self._times[0] or 0) * rate) % (rate // math.gcd(rate, self._rate)):
            self._times.insert(0, None)
            self._lengths.insert(0, count / rate)
            self._append(resampler.push(self.silence(count)))

    def _gathered(self, frames: Iterable[TimedFrame]) -> Iterator[av.AudioFrame]:
        """Yield the frames joined into larger ones. This loop runs for every packet, so it does little."""
        fifo, waiting = av.AudioFifo(), 0
        for time, frame in frames:
            frame.pts, count = None, frame.samples
            try:
                fifo.write(frame)
            except ValueError:  # The rate, the channels or the type of the samples has changed.
                yield from filter(None, [fifo.read()])
                fifo, waiting = av.AudioFifo(), 0
                fifo.write(frame)
            self._times.append(time)
            self._lengths.append(count / frame.sample_rate)
            if (waiting := waiting + count) >= 2 * BLOCK:  # So the last block is never a short one.
                yield from filter(None, [fifo.read(BLOCK)])
                waiting -= BLOCK
        yield from filter(None, [fifo.read()])

    def _mixed(self, block: av.AudioFrame) -> Sound:
        channels = channels_of(block)
        if isinstance(self._channel, int):
            if self._channel >= len(channels):
                detail = f"audio_channel is {self._channel}, and the file's channels end at {len(channels) - 1}."
                raise VideoError(Reason.NO_AUDIO, detail)
            channels = [channels[self._channel]]
        floats = [_as_floats(channel) for channel in channels]
        if self._channel == STEREO:
            return to_stereo(floats, [channel.name for channel in block.layout.channels])
        if len(floats) == 1:
            return floats[0]
        mixed, cancels = downmix(floats, block.sample_rate)
        self.cancels |= cancels
        return mixed


def channels_of(block: av.AudioFrame) -> list[NDArray[np.generic]]:
    kind, count = np.dtype(_SAMPLE_TYPES[block.format.packed.name]), block.layout.nb_channels
    if block.format.is_planar:
        return [np.frombuffer(memoryview(plane), kind, block.samples) for plane in block.planes]
    return list(np.frombuffer(memoryview(block.planes[0]), kind, block.samples * count).reshape(-1, count).T)


def _as_floats(channel: NDArray[np.generic]) -> Sound:
    if channel.dtype.kind == "f":
        return np.ascontiguousarray(channel, np.float32)
    floats = channel.astype(np.float32)
    floats *= np.float32(2.0 ** (1 - 8 * channel.itemsize))
    return floats - np.float32(1) if channel.dtype.kind == "u" else floats
