"""Encodes sound for an MP4 file. AAC is the one codec there that every trainer and player reads."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np

from clipshard.media.sound.resampling import Sound

_FALLBACK_RATE = 48_000
_BITS_A_SAMPLE, _MOST_BITS_A_SECOND = 3, 128_000
"""For each channel."""


@dataclass(frozen=True)
class AacTrack:
    samples: Sound
    rate: int

    def packets(self, container: av.container.OutputContainer) -> "list[av.Packet[Any]]":
        """Add the track to a file that is being written, and return its packets. An edit list hides their delay."""
        if not len(self.samples):
            return []
        channels, layout = (2, "stereo") if self.samples.ndim == 2 else (1, "mono")
        rate = self.rate if self.rate in (av.Codec("aac", "w").audio_rates or ()) else _FALLBACK_RATE
        # These two tools replace parts of the sound with others that merely sound alike.
        options = {"aac_coder": "fast", "aac_pns": "0", "aac_is": "0", "flags": "+bitexact"}
        stream = container.add_stream("aac", rate, options, layout=layout)
        stream.codec_context.bit_rate = channels * min(_BITS_A_SAMPLE * rate, _MOST_BITS_A_SECOND)
        frame = av.AudioFrame.from_ndarray(np.array(self.samples, order="C").reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts, frame.time_base = self.rate, 0, Fraction(1, self.rate)
        return [*stream.encode(frame), *stream.encode(None)]
