"""`log_mel`: a spectrogram with 100 rows a second, as one of four families of sound models reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipshard.errors import UsageError
from clipshard.features.base import ClipView, Feature, Value
from clipshard.records.formats.base import Sound

Doubles = NDArray[np.float64]
Spectrogram = NDArray[np.float32]

RATE, _WIDTH, _HOP = 16000, 400, 160
_ROWS_AT_ONCE = 500


@dataclass(frozen=True, kw_only=True)
class Style:
    bands: int
    lowest: float
    highest: float
    """The outer edges of the bands, in Hz."""
    taper: Callable[[], Doubles]
    log: Callable[[Doubles], Doubles]
    fft_size: int = 512
    uses_power: bool = False
    """Whether the spectrum is squared."""
    slaney: bool = False
    """Whether the bands have Slaney's scale and equal areas, rather than HTK's scale and equal heights."""
    emphasises: bool = False
    """Whether each frame loses its mean and has its treble raised, as in Kaldi."""
    padding: tuple[int, int] = (0, 0)
    """Samples that are mirrored before the sound and after it. With 240 in all, ten seconds give 1,000 rows."""
    finish: Callable[[Spectrogram], None] | None = None
    """Changes the whole clip's values in place."""
    type: str = "floats"


def _periodic_hann() -> Doubles:
    return np.hanning(_WIDTH + 1)[:-1]


def _offset_log(energy: Doubles) -> Doubles:
    return np.log(energy + 0.01)


def _scale_for_whisper(rows: Spectrogram) -> None:
    np.maximum(rows, rows.max(initial=-np.inf) - 8, out=rows)
    rows += 4
    rows /= 4


STYLES = {
    "vggish": Style(bands=64, lowest=125, highest=7500, taper=_periodic_hann, log=_offset_log),
    "ast": Style(
        bands=128,
        lowest=20,
        highest=8000,
        taper=lambda: np.hanning(_WIDTH),
        log=lambda energy: np.log(np.maximum(energy, 2.0**-23)),
        uses_power=True,
        emphasises=True,
    ),
    "whisper": Style(
        bands=80,
        lowest=0,
        highest=8000,
        taper=_periodic_hann,
        log=lambda energy: np.log10(np.maximum(energy, 1e-10)),
        fft_size=400,
        uses_power=True,
        slaney=True,
        padding=(200, 40),  # Whisper pads 200 at each end, and drops the last row.
        finish=_scale_for_whisper,
    ),
    "mbt": Style(
        bands=128,
        lowest=125,
        highest=7500,
        taper=lambda: np.hamming(_WIDTH + 1)[:-1],
        log=_offset_log,
        padding=(0, 240),
        type="by_second",
    ),
}


@dataclass(frozen=True, kw_only=True)
class LogMel(Feature):
    """A log-mel spectrogram of the sound, as [rows, bands] with 100 rows a second."""

    style: str = "vggish"

    needs_sound = has_one_shape = True

    def __post_init__(self) -> None:
        if not isinstance(self.style, str) or self.style not in STYLES:
            raise UsageError(f"The style of log_mel must be one of {', '.join(STYLES)}, not {self.style!r}.")

    def compute(self, clip: ClipView) -> Sequence[Value]:
        from clipshard.media.sound.resampling import resample  # It loads PyAV.

        sound, style = clip.sound(), STYLES[self.style]
        assert sound is not None, "a build without sound refuses this feature"
        rows = log_mel(resample(sound, clip.facts.sample_rate, RATE), style)
        return [Value(rows, runs_by="time", rate=RATE / _HOP, type=style.type)]


def log_mel(sound: Sound, style: Style) -> Spectrogram:
    """Return the spectrogram of sound at 16 kHz. Beyond the result, it needs a few megabytes however long that is."""
    count = max(0, (len(sound) + sum(style.padding) - _WIDTH) // _HOP + 1)
    rows = np.empty((count, style.bands), np.float32)
    for first in range(0, count, _ROWS_AT_ONCE):
        block = rows[first : first + _ROWS_AT_ONCE]
        start = first * _HOP - style.padding[0]
        samples = _mirrored(sound, start, start + (len(block) - 1) * _HOP + _WIDTH)
        # In single precision, the quiet bands beside a loud tone would be off by a few percent.
        block[:] = style.log(_band_energies(_spectra(samples.astype(np.float64), style), style)).T
    if style.finish:
        style.finish(rows)
    return rows


def _mirrored(sound: Sound, start: int, stop: int) -> Sound:
    """Return a slice that may reach past the sound's ends."""
    first = max(0, start - _WIDTH)  # The mirror at the end may need more than the slice itself holds.
    padded = np.pad(sound[first:stop], (max(-start, 0), max(stop - len(sound), 0)), "reflect")
    return padded[start - stop :]


def _spectra(samples: Doubles, style: Style) -> Doubles:
    """Return [frequencies, frames]."""
    frames = sliding_window_view(samples, _WIDTH)[::_HOP]
    if style.emphasises:
        # Subtracting the mean and then 0.97 of the sample before leaves 0.03 of the mean to subtract here. The first
        # sample of a frame has none before it, and does not matter, since the taper is 0 there.
        raised = samples - 0.97 * np.roll(samples, 1)
        frames = sliding_window_view(raised, _WIDTH)[::_HOP] - 0.03 * frames.mean(axis=1, keepdims=True)
    tapered = np.zeros((len(frames), style.fft_size))
    np.multiply(frames, style.taper(), out=tapered[:, :_WIDTH])
    magnitudes = np.ascontiguousarray(np.abs(np.fft.rfft(tapered)).T)
    return np.square(magnitudes, out=magnitudes) if style.uses_power else magnitudes


def _band_energies(spectra: Doubles, style: Style) -> Doubles:
    """A matrix product would multiply mostly zeros, and its rounding would depend on the number of BLAS's threads."""
    energies = np.empty((style.bands, spectra.shape[1]))
    for band, (frequencies, weights) in zip(energies, _triangles(style), strict=True):
        np.einsum("f,fr->r", weights, spectra[frequencies], out=band)
    return energies


@cache
def _triangles(style: Style) -> list[tuple[slice, Doubles]]:
    """Return each band's stretch of the spectrum, and its weights there."""
    scale = _slaney_mel if style.slaney else _htk_mel
    places = np.linspace(0, RATE / 2, style.fft_size // 2 + 1, dtype=np.float64)
    low, high = scale(np.array([style.lowest, style.highest], np.float64))
    edges = np.linspace(low, high, style.bands + 2)
    # Slaney's triangles have straight sides in Hz, and HTK's in mel.
    places, edges = (places, _slaney_hertz(edges)) if style.slaney else (scale(places), edges)
    triangles = []
    for left, peak, right in sliding_window_view(edges, 3):
        inside = slice(*np.searchsorted(places, [left, right]))
        height = 2 / (right - left) if style.slaney else 1
        triangles.append((inside, np.interp(places[inside], [left, peak, right], [0, height, 0])))
    return triangles


def _htk_mel(hertz: Doubles) -> Doubles:
    return 1127 * np.log1p(hertz / 700)


def _slaney_mel(hertz: Doubles) -> Doubles:
    """The scale is linear up to 15 mel at 1 kHz. From there, 27 mel are a factor of 6.4."""
    return np.where(hertz < 1000, hertz * 0.015, 15 + 27 * np.log(np.maximum(hertz, 1000) / 1000) / np.log(6.4))


def _slaney_hertz(mel: Doubles) -> Doubles:
    return np.where(mel < 15, mel / 0.015, 1000 * 6.4 ** ((mel - 15) / 27))
