"""Tells real gaps in sound from packet times that merely wobble.

Decoded frames are laid end to end, and each frame's *offset* is its time in the file less its time in that chain.
Perfect times give one offset throughout. A recorder that stamps packets by a wall clock makes the offset wobble, but
it always comes back. Lost sound makes it step, and stay:

    offset                        /\\  /\\  /\\
                                 |  \\/  \\/  \\/      a gap: all of the second after the step lies above
             /\\  /\\  /\\  /\\     |                  all of the second before it
            /  \\/  \\/  \\/  \\/\\__|
            --------------------------------------> the chain's time

Between two steps the sound is one stretch, which is laid down unbroken at its median offset.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]

GAP = 0.015
"""The least step that counts, in seconds. One lost packet of AAC, MP3 or Opus is longer."""
_MEMORY = 1.0
"""Times that come back within this many seconds only wobbled."""
_DRIFT = 0.08
"""How far the sound's clock may creep from the file's before the sound is placed anew, to keep it with the picture."""
_ROUNDING = 0.0011
"""Many containers round times to the millisecond."""


@dataclass(frozen=True)
class SoundRun:
    """Unbroken sound. It lasts until the next stretch begins in the chain."""

    in_chain: float
    in_file: float


def find_stretches(times: Seconds, lengths: Seconds) -> list[SoundRun]:
    """Take each frame's time in the file and its length. A time may be NaN, if not all are."""
    timed = ~np.isnan(times)
    chain = (np.cumsum(lengths) - lengths)[timed]
    offsets = times[timed] - chain
    firsts = [0]
    if np.ptp(offsets) > GAP:
        bounds = pairwise([*_steps(chain, offsets), len(chain)])
        firsts = [low + at for low, high in bounds for at in _drifts(chain[low:high], offsets[low:high])]
    stretches = []
    for first, stop in pairwise([*firsts, len(chain)]):
        begin = float(chain[first]) if first else 0.0
        stretches.append(SoundRun(in_chain=begin, in_file=begin + _typical(offsets[first:stop])))
    return stretches


def _steps(chain: Seconds, offsets: Seconds) -> list[int]:
    """Return 0, and the frames that follow a gap or overlap the sound before them."""
    steps = [0]
    for at in (np.flatnonzero(np.abs(np.diff(offsets)) > GAP) + 1).tolist():
        low, high = np.searchsorted(chain, [chain[at - 1] - _MEMORY, chain[at] + _MEMORY])
        before, after = offsets[max(low, steps[-1]) : at], offsets[at:high]
        if after.min() - before.max() > GAP or before.min() - after.max() > GAP:
            steps.append(at)
    return steps


def _drifts(chain: Seconds, offsets: Seconds) -> Iterator[int]:
    """Yield 0, and the frames from which a whole second is too far from where its stretch began."""
    count = min(len(chain), max(1, int((chain[-1] - chain[0]) / _MEMORY)))
    at, level = 0, None
    for second in np.array_split(offsets, count):
        if level is None or second.min() > level + _DRIFT or second.max() < level - _DRIFT:
            level = np.median(second)
            yield at
        at += len(second)


def _typical(offsets: Seconds) -> float:
    """Return the median, unless the first offset is as good: at a stream's start, that one is exact."""
    median = np.sort(offsets)[len(offsets) // 2]
    return float(offsets[0] if abs(offsets[0] - median) <= _ROUNDING else median)
