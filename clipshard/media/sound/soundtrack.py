"""Decodes one clip's sound from the packets of a video's scan."""

from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
import numpy as np

from clipshard.media.containers.scan import PRE_ROLL, PacketScan
from clipshard.media.sound.codec import SoundDecoder, fresh_codec
from clipshard.media.sound.level import within_full_scale
from clipshard.media.sound.mixing import TimedFrame


class Soundtrack:
    """The sound of the stretch of a video that a scan covers."""

    def __init__(self, scan: PacketScan) -> None:
        self._source, self._sound_packets = scan.source, scan.sound
        self._sound_stamps = np.array([stamp for _, stamp in scan.sound], np.int64)

    def sound(self, start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        """Return the frames around a clip. They are the same whatever else the scan covers."""
        source, stream, stamps = self._source, self._source.audio, self._sound_stamps
        if stream is None or not len(stamps):
            return iter(())
        clock = source.sound_clock
        # Times that wobble need not rise, so this takes what a scan of the clip alone would have kept.
        late = np.flatnonzero(stamps > clock.ticks(end + PRE_ROLL))
        stop = late[0] if len(late) else len(stamps)
        early = np.flatnonzero(stamps[:stop] <= clock.ticks(start - PRE_ROLL))
        packets = self._sound_packets[early[-1] if len(early) else 0 : stop + 1]
        codec = fresh_codec(stream, lambda: cast(av.AudioStream, source.again().container.streams[stream.index]))
        frames = SoundDecoder(codec, clock, source.kind, source.file).frames(packets, start, end)
        return within_full_scale(frames, source.file, stream)
