"""Finds the black bars around a picture."""

import numpy as np
from numpy.typing import NDArray

_DARK_LEVEL = 20
_BAR_SHARE = 0.7
"""A line of a bar is dark for this much of its length. The rest may be a logo or a subtitle."""
_EDGE_SHARE = 0.35
"""Where a bar ends, this much more of the line is lit. A dark background has no such edge."""


def inside_bars(brightest: NDArray[np.uint8]) -> tuple[slice, slice]:
    """Return the rows and columns of the picture itself, from each pixel's highest grey level in a clip."""
    lit = brightest > _DARK_LEVEL
    if not lit.any():
        return slice(0, lit.shape[0]), slice(0, lit.shape[1])
    # A line is judged by its part within the other two bars, which may be most of its length.
    rows, columns = (np.flatnonzero(lit.any(axis=axis)) for axis in (1, 0))
    return _between_bars(lit[:, columns[0] : columns[-1] + 1]), _between_bars(lit[rows[0] : rows[-1] + 1].T)


def _between_bars(lit: NDArray[np.bool_]) -> slice:
    shares = lit.mean(axis=1)
    first, last = _bar_width(shares), _bar_width(shares[::-1])
    return slice(first, len(shares) - last)


def _bar_width(lit_shares: NDArray[np.float64]) -> int:
    width = int(np.argmax(lit_shares > 1 - _BAR_SHARE))
    if not width:
        return 0
    outside, inside = lit_shares[max(0, width - 2) : width].min(), lit_shares[width : width + 2].max()
    is_straight = inside >= 0.8 * lit_shares[width : width + 8].max()
    return width if inside - outside >= _EDGE_SHARE and is_straight else 0
