"""Finds 16-bit pictures, such as depth maps, that are nearly black once they have 8 bits."""

import av
import numpy as np

from clipshard.media.picture import hdr

DIM = 1 / 4
"""The share of their range under which a clip's frames are counted as dim. Fourteen bits stay under it."""
_TOP = 65535


def used_range(frame: av.VideoFrame) -> float:
    """Return a 16-bit grey or RGB frame's highest level as a share of white, and 1 for any other frame."""
    if not frame.format.name.startswith(("gray16", "rgb48", "gbrp16")) or frame.color_trc in (hdr.PQ, hdr.HLG):
        return 1
    levels = frame.to_ndarray()
    return float(np.max(levels, where=levels < _TOP, initial=0)) / _TOP  # Depth cameras mark "unknown" with the top.
