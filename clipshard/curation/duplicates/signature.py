"""A clip's signature, which survives recoding, scaling, bars, logos, regrading, mirroring and trimming.

A sample of it describes one frame by the lowest frequencies of its cosine transform. Their signs say what the picture
is. The very lowest are kept as numbers too, and say how it changes: that tells a copy from another recording by the
same fixed camera. Mirroring a picture only negates its odd horizontal frequencies.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.curation.bars import inside_bars
from clipshard.curation.thumbnails import shrunk, spaced
from clipshard.records.formats.base import Image

SIGNATURE_REVISION = 1
"""Raise this when a change makes new signatures unlike the stored ones."""

BITS, OUTLINE = 128, 32
SAMPLE = np.dtype([("signs", "<u8", 2), ("outline", "i1", OUTLINE), ("seconds", "<f4")])
Samples = NDArray[np.void]

_SIDE, _THUMBNAIL_SIDE = 32, 128
_LEAST_GAP_US, _CALM_GAP_US, _LIVELY_BITS = 90_000, 180_000, 14
"""A signature has ten samples a second where the picture changes by this many bits between them, and else five."""
_LEAST_DETAIL = 0.8
"""The median size of the coefficients below which their signs are noise, as in a black frame or a plain gradient."""

_FREQUENCIES = sorted(np.ndindex(_SIDE, _SIDE), key=lambda pair: pair[0] ** 2 + pair[1] ** 2)[1 : BITS + 1]
_ROWS, _COLUMNS = np.array(_FREQUENCIES).T
_IS_ODD = _COLUMNS % 2 == 1
_EDGE = np.minimum(1, np.sin(np.pi * (np.arange(_SIDE) + 0.5) / _SIDE) * 1.5)
_TAPER = np.outer(_EDGE, _EDGE).astype(np.float32)
"""It gives less weight to the edges and the corners, where logos are."""


def pack(signs: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.ascontiguousarray(np.packbits(signs, axis=-1, bitorder="little")).view("<u8")


MIRROR = pack(_IS_ODD)
"""The signs that mirroring flips."""

MOST_BITS = 28
"""Two samples whose signs differ in more places than this show different pictures."""
_PROBES = 48
_LEAST_SAMPLES, _LEAST_LENGTH_SHARE = 10, 0.25
_STILL = 0.015
"""An outline that varies by less than this share of its size may vary from compression alone."""
_LIVELY = 0.4
"""If outlines vary by more than this, their signs have shown already that they vary alike."""
_LEAST_AGREEMENT = 0.5


@dataclass(frozen=True, slots=True)
class Signature:
    packed: bytes
    """An array of SAMPLE. It is empty if the clip shows nothing."""
    picture_share: float = 1.0
    """The share of the frame that is not bars."""
    sharpness: float = 0.0

    @property
    def samples(self) -> Samples:
        return np.frombuffer(self.packed, SAMPLE)


def steps_to_sign(times_us: Sequence[int]) -> list[int]:
    """Return the numbers of the frames that `sign` needs: about ten a second."""
    return spaced(times_us, _LEAST_GAP_US)


def most_reduction(height: int, width: int) -> int:
    """Return the power of 2 by which `sign` would divide a frame's sides at first."""
    return 1 << max(0, (min(height, width) // _THUMBNAIL_SIDE).bit_length() - 1)


def sign(frames: Iterable[Image], times_us: Sequence[int]) -> Signature:
    """Return the signature of one or more frames, in RGB or grey."""
    greys = np.array([_thumbnail(frame) for frame in frames])
    rows, columns = picture_within(brightest := greys.max(axis=0))
    coefficients = _coefficients(greys[:, rows, columns])
    kept = _worth_keeping(coefficients, times_us)
    coefficients, samples = coefficients[kept], np.zeros(len(kept), SAMPLE)
    samples["signs"] = pack(coefficients > 0)
    outlines = coefficients[:, :OUTLINE] * np.hypot(_ROWS, _COLUMNS)[:OUTLINE]  # Evens out the frequencies' sizes.
    samples["outline"] = np.round(outlines * 127 / np.abs(outlines).max(initial=1))
    samples["seconds"] = (np.array(times_us)[kept] - times_us[0]) / 1e6
    middle = greys[len(greys) // 2, rows, columns]
    return Signature(samples.tobytes(), middle.size / brightest.size, _sharpness(middle))


def _thumbnail(frame: Image) -> Image:
    grey = frame if frame.ndim == 2 else np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), np.uint8)
    return shrunk(grey, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)


def picture_within(brightest: Image) -> tuple[slice, slice]:
    """Return the rows and columns inside the bars, which are grey in a copy that was made brighter."""
    return inside_bars(brightest - np.minimum(brightest.min(), 40))


def _sharpness(grey: Image) -> float:
    """Return a measure of detail that neither a logo's edges nor more contrast can raise."""
    detail = np.abs(cv2.Laplacian(grey, cv2.CV_32F))
    return float(np.minimum(detail, np.percentile(detail, 90)).mean() / (grey.std() + 1))


def _worth_keeping(coefficients: NDArray[np.float32], times_us: Sequence[int]) -> list[int]:
    signs = coefficients > 0
    kept: list[int] = []
    for step in np.flatnonzero(np.median(np.abs(coefficients), axis=1) >= _LEAST_DETAIL).tolist():
        is_due = not kept or times_us[step] - times_us[kept[-1]] >= _CALM_GAP_US
        if is_due or np.count_nonzero(signs[step] != signs[kept[-1]]) >= _LIVELY_BITS:
            kept.append(step)
    return kept


def _coefficients(greys: Image) -> NDArray[np.float32]:
    size = _SIDE, _SIDE
    small = np.array([cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA) for grey in greys])
    small -= (small * _TAPER).sum(axis=(1, 2), keepdims=True) / _TAPER.sum()
    small *= _TAPER
    return np.array([cv2.dct(each) for each in small], np.float32)[:, _ROWS, _COLUMNS]


def bits_apart(one: NDArray[np.uint64], other: NDArray[np.uint64]) -> NDArray[np.uint8]:
    counts = np.bitwise_count(one ^ other)
    return np.asarray(counts[..., 0] + counts[..., 1], np.uint8)


@dataclass(frozen=True)
class Likeness:
    """How alike two clips must be."""

    most_bits: int = MOST_BITS
    least_share: float = 0.6
    """Of the shorter clip."""
    may_be_still: bool = True


USUAL = Likeness()


@dataclass(frozen=True)
class Placement:
    """Where one clip lies in another."""

    delay: float
    """The seconds from the other's first frame to its own."""
    is_mirrored: bool
    distance: float = 0.0
    """How far apart their outlines are, as a share of their size."""


def is_copy(one: Signature, other: Signature, likeness: Likeness = USUAL) -> bool:
    """Tell whether most of the shorter clip is in the longer one, with the same things happening in the same order."""
    return any(placements(one, other, likeness))


def is_sure_copy(one: Signature, other: Signature) -> bool:
    """Tell whether so much of the picture changes, and so alike, that no fixed camera explains the likeness."""
    if not (distances := [placement.distance for placement in placements(one, other)]):
        return False
    change = min(float(np.linalg.norm(_changes(each.samples["outline"].astype(np.float32)))) for each in (one, other))
    return change > max(4 * _STILL, 2 * min(distances))


def placements(one: Signature, other: Signature, likeness: Likeness = USUAL) -> Iterator[Placement]:
    """Yield the places in the other clip at which the one looks like a copy."""
    is_shorter = _length(one.samples) <= _length(other.samples)
    short, long = (one.samples, other.samples) if is_shorter else (other.samples, one.samples)
    if not (len(short) and len(long)) or len(short) < min(_LEAST_SAMPLES, _LEAST_LENGTH_SHARE * len(long)):
        return
    probes = short[:: -(-len(short) // _PROBES)].copy()
    if not likeness.may_be_still and np.linalg.norm(_changes(probes["outline"].astype(np.float32))) < 2 * _STILL:
        return
    for is_mirrored in (False, True):
        for delay, distance in _places_in(probes, long, likeness):
            yield Placement(delay if is_shorter else -delay, is_mirrored, distance)
        probes["signs"] ^= MIRROR
        probes["outline"][:, _IS_ODD[:OUTLINE]] *= -1


def _length(samples: Samples) -> float:
    return float(samples["seconds"][-1] - samples["seconds"][0]) if len(samples) else 0.0


def _places_in(probes: Samples, long: Samples, likeness: Likeness) -> Iterator[tuple[float, float]]:
    distances = bits_apart(probes["signs"][:, None], long["signs"][None])
    most_bits, needed = likeness.most_bits, likeness.least_share * len(probes)
    if np.count_nonzero(distances.min(axis=1) <= most_bits) < needed:
        return
    times, outlines = long["seconds"], long["outline"].astype(np.float32)
    own_outlines, numbers = probes["outline"].astype(np.float32), np.arange(len(probes))
    gap = max(0.2, float(np.median(np.diff(times)))) if len(times) > 1 else 1.0
    for delay in _likely_delays(probes, long, distances, gap / 4):
        # A copy's samples fall between the original's, so each is held against those on both sides of it.
        due = probes["seconds"] + delay
        later = np.minimum(np.searchsorted(times, due), len(times) - 1)
        earlier = np.maximum(later - 1, 0)
        nearer = np.where(distances[numbers, earlier] < distances[numbers, later], earlier, later)
        is_there = np.minimum(abs(times[earlier] - due), abs(times[later] - due)) <= gap
        if np.count_nonzero(is_there & (distances[numbers, nearer] <= most_bits)) < needed:
            continue
        between = np.stack([np.interp(due[is_there], times, column) for column in outlines.T], axis=1)
        if _change_alike(own := own_outlines[is_there], between):
            yield delay, float(np.linalg.norm(_unit(own) - _unit(between)))


def _unit(outlines: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(outlines / (np.linalg.norm(outlines) + 1))


def _likely_delays(probes: Samples, long: Samples, distances: NDArray[np.uint8], step: float) -> list[float]:
    """Return no delay, and the few for which the similar pairs of samples vote the most."""
    own, other = np.nonzero(distances <= np.minimum(distances.min(axis=1, keepdims=True) + 6, BITS // 3))
    delays = np.round((long["seconds"][other] - probes["seconds"][own]) / step).astype(np.int64)
    votes = np.bincount(delays - delays.min(), 1 / (2.0 + distances[own, other]))
    likeliest = np.argsort(-np.convolve(votes, [1, 2, 1])[1:-1], kind="stable")[:8]
    return [0.0, *((likeliest + delays.min()) * step).tolist()]


def _changes(outlines: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return how outlines differ from their mean, as a share of their size."""
    return np.asarray((outlines - outlines.mean(axis=0)) / (np.linalg.norm(outlines) + 1))


def _change_alike(one: NDArray[np.floating], other: NDArray[np.floating]) -> bool:
    changes = _changes(one), _changes(other)
    sizes = [float(np.linalg.norm(each)) for each in changes]
    if max(sizes) < _STILL or min(sizes) > _LIVELY:
        return True
    return float((changes[0] * changes[1]).sum()) > _LEAST_AGREEMENT * sizes[0] * sizes[1]
