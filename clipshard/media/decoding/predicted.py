"""Decodes forward once, on the guess that each packet holds one whole frame."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import av

from clipshard.media.containers.extent import extent
from clipshard.media.containers.scan import MOST_REORDERED, PacketScan
from clipshard.media.decoding.forward import ForwardDecoding
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.timeline import SLACK, Timeline


class PredictedPass(ForwardDecoding):
    """The `DecodePass` for packets whose times are in decoding order, so that the nth frame has the nth time.

    It gives what `ForwardPass` would, and raises Untrusted wherever that would find anything unusual.
    """

    def __init__(self, scan: PacketScan, codec: av.VideoCodecContext, start: Fraction) -> None:
        super().__init__(scan, codec)
        clock, (end, flaws) = scan.source.clock, extent(scan)
        if flaws or scan.hidden or scan.keys[:1] != [0] or any(a >= b for a, b in pairwise(scan.stamps)):
            raise Untrusted
        if (not scan.from_start and clock.seconds(scan.stamps[0]) > start + SLACK) or (end and start >= end):
            raise Untrusted
        # Damage spoils a few frames before its packet (see `flaw_at`), and may show only when its frame comes out.
        reach = scan.source.reorder_depth + 2 + MOST_REORDERED
        self.timeline = Timeline(clock, scan.stamps, end, confirmed_after=reach)

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        return self._chosen(self._as_predicted(), wanted)

    def _as_predicted(self) -> Iterator[av.VideoFrame]:
        awaited, decoded = set(range(len(self._scan.stamps))), self._decode()
        for place, (slot, number, frame) in enumerate(decoded):
            if slot != place or number not in awaited or frame.is_corrupt:
                raise Untrusted
            awaited.remove(number)
            if place - MOST_REORDERED in awaited or (not awaited and next(decoded, None)) or self._bad:
                raise Untrusted
            if not (place or self._scan.from_start or frame.key_frame):
                raise Untrusted
            yield frame
