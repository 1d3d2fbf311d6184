"""Decodes only what the wanted frames need, by a plan made from the packets' times."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

import av
import numpy as np

from clipshard.media.containers.extent import extent
from clipshard.media.containers.scan import PacketScan
from clipshard.media.decoding.codec import PacketDecoder
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.sound.soundtrack import Soundtrack
from clipshard.media.timeline import Timeline

_INTERLACED = {2, 3, 4, 5}


def _skips_safely(codec: av.VideoCodecContext) -> bool:
    """Tell whether no frame can depend on one that is marked as no reference."""
    if codec.name == "hevc":
        # With temporal layers the mark only holds within a layer. Byte 21 of the set-up counts them.
        setup = codec.extradata or b""
        return len(setup) > 22 and setup[0] == 1 and (setup[21] >> 3) & 7 == 1
    return codec.name in ("h264", "mpeg2video", "mpeg1video")


class PlannedPass:
    """The fast `DecodePass`. It checks each step of its plan against the codec, and raises Untrusted if one is off."""

    def __init__(self, scan: PacketScan, codec: av.VideoCodecContext) -> None:
        self.scan, self._decoder = scan, PacketDecoder(scan, codec)
        self.pixel_aspect, self.sound = self._decoder.pixel_aspect, Soundtrack(scan).sound
        end, flaws = extent(scan)
        stamps = np.asarray(scan.stamps)
        shown = np.ones(len(stamps), bool)
        shown[list(scan.hidden)] = False
        self._in_order = bool((np.diff(stamps[shown]) > 0).all())
        self._skips = not self._in_order and _skips_safely(codec)
        fields_apart = codec.name in ("h264", "hevc") and codec.field_order in _INTERLACED
        if scan.keys[:1] != [0] or fields_apart:
            raise Untrusted
        leading = shown & (stamps < stamps[0])
        if scan.from_start and leading.any():
            raise Untrusted  # Only the decoder knows whether these can be shown.
        numbers = np.flatnonzero(shown & ~leading)
        self.packet_of = numbers[np.argsort(stamps[numbers], kind="stable")]
        times = stamps[self.packet_of]
        if not len(times) or (np.diff(times) == 0).any():
            raise Untrusted
        is_anchor = np.maximum.accumulate(np.where(shown, stamps, stamps[0])) == stamps
        if not (is_anchor | ~shown)[scan.keys].all():
            raise Untrusted  # No frame is shown after a keyframe that follows it, unless its time is damaged.
        self.timeline = Timeline(
            scan.source.clock,
            times.tolist(),
            end,
            flaws,
            keyframes=np.flatnonzero(np.isin(self.packet_of, scan.keys)).tolist(),
            anchors=np.flatnonzero(is_anchor[self.packet_of]).tolist(),
            keyframes_set_size=codec.name in ("h264", "hevc"),
        )

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        packets: list[int] = self.packet_of[list(wanted)].tolist()
        due = iter(packets)
        needed = set(packets)
        for first, stop in self._stretches(packets):
            for number, frame in self._decode(first, stop, needed):
                if number != next(due, None):
                    raise Untrusted
                yield self._decoder.without_margins(frame)
        if next(due, None) is not None:
            raise Untrusted

    def check(self, packets: range) -> None:
        """Decode all of these packets, which begin at a keyframe, and raise Untrusted if any is damaged."""
        deque(self._decode(packets.start, packets.stop, None), maxlen=0)

    def keyframe_for(self, packet: int, stamp: int) -> int:
        """Return the packet to start from. In an open group, a frame shown before its keyframe needs the one before."""
        keys = self.scan.keys
        key = bisect_right(keys, packet) - 1
        while key and stamp < self.scan.stamps[keys[key]]:
            key -= 1
        return keys[key]

    def _stretches(self, packets: list[int]) -> list[tuple[int, int]]:
        """Return the runs of packets to decode: each from a keyframe to its last wanted packet."""
        stamps = self.scan.stamps
        # If the codec may reorder and the times say that it doesn't, one packet more shows who is right.
        more = 2 if self._in_order and self.scan.source.reorder_depth else 1
        stretches: list[tuple[int, int]] = []
        for number in sorted(packets):
            first = self.keyframe_for(number, stamps[number])
            while stretches and first < stretches[-1][1]:
                first = min(first, stretches.pop()[0])
            stretches.append((first, min(number + more, len(stamps))))
        return stretches

    def _decode(self, first: int, stop: int, needed: set[int] | None) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield a stretch's needed frames, each once all that it may be predicted from has come out whole.

        With None, no frame is skipped and none is yielded.
        """
        stamps, hidden = self.scan.stamps, self.scan.hidden
        skipping, needed = self._skips and needed is not None, needed or set()
        shown = [n for n in range(first, stop) if n not in hidden and stamps[n] >= stamps[first]]
        latest_before = dict(zip(shown, accumulate((stamps[n] for n in shown), max), strict=True))
        due = deque(sorted(shown, key=stamps.__getitem__))
        held: deque[tuple[int, av.VideoFrame]] = deque()
        for frame in self._feed(first, stop, needed if skipping else None):
            number = frame.pts
            if number is None or not first <= number < stop:
                raise Untrusted
            if stamps[number] < stamps[first]:
                continue  # It leans on the group before, which was not decoded.
            while skipping and due and due[0] not in (number, first) and due[0] not in needed:
                due.popleft()
            if not due or due.popleft() != number or frame.is_corrupt or (number == first and not frame.key_frame):
                raise Untrusted
            if number in needed:
                held.append((number, frame))
            while held and latest_before[held[0][0]] <= stamps[number]:
                yield held.popleft()
        if due and not skipping:
            raise Untrusted
        yield from held

    def _feed(self, first: int, stop: int, needed: set[int] | None) -> Iterator[av.VideoFrame]:
        stamps = self.scan.stamps
        self._decoder.restart()
        for number, packet in enumerate(chain(self.scan.read(first, stop), [None]), first):
            frames, damaged = self._decoder.decode(packet, number, skip=needed is not None and number not in needed)
            # A frame that is shown before the first keyframe leans on the group before, and is not expected to decode.
            if damaged and (packet is None or stamps[number] >= stamps[first]):
                raise Untrusted
            yield from frames
