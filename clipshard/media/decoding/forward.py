"""Plain forward decoding: slow, and right whatever the packets' times say."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import av

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.extent import extent, flaw_at
from clipshard.media.containers.scan import PacketScan
from clipshard.media.decoding.codec import PacketDecoder
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.sound.soundtrack import Soundtrack
from clipshard.media.timeline import SLACK, Flaw, Timeline

_A_FRAME_A_PACKET = {"h264", "hevc", "libdav1d", "vp9", "mpeg2video"}
_PROGRESSIVE = {0, 1}

KEPT_FRAME_BYTES = 64 * 2**20
"""Frames up to this size stay in memory. More than that are decoded again when they are needed."""


class ForwardDecoding:
    """Feeds all of a scan's packets to the codec, and notes those that are damaged."""

    def __init__(self, scan: PacketScan, codec: av.VideoCodecContext) -> None:
        self._scan, self._codec = scan, codec
        self._decoder = PacketDecoder(scan, codec)
        self.pixel_aspect, self.sound = self._decoder.pixel_aspect, Soundtrack(scan).sound
        self._bad: set[int] = set()

    def _chosen(self, frames: Iterable[av.VideoFrame], wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        decoded = enumerate(frames)
        for place in wanted:
            frame = next((frame for at, frame in decoded if at == place), None)
            if frame is None:
                raise Untrusted
            yield self._decoder.without_margins(frame)

    def _decode(self) -> Iterator[tuple[int, int, av.VideoFrame]]:
        """Yield each frame with the packet whose time it takes, and the packet that it came from."""
        scan, last = self._scan, len(self._scan.stamps) - 1
        slot = -1
        for fed, frame in self._feed():
            number = min(fed, last) if frame.pts is None else frame.pts
            if scan.source.stores_presentation_times:
                if not scan.from_start and scan.stamps[number] < scan.stamps[0]:
                    continue
                slot = number
            else:
                # The packets' times are in decoding order, so a frame's place in the output gives its own.
                slot = min(last, max(slot + 1, fed - self._codec.reorder_depth if fed <= last else 0))
            yield slot, number, frame

    def _feed(self) -> Iterator[tuple[int, av.VideoFrame]]:
        scan = self._scan
        self._decoder.restart()
        packets = scan.read(0, len(scan.stamps))
        for number in range(len(scan.stamps) + 1):
            packet = next(packets, None)
            frames, damaged = self._decoder.decode(packet, number)
            # What comes before the first keyframe, in the file or on screen, is not expected to decode.
            if damaged and packet and number >= next(iter(scan.keys), 0) and scan.stamps[number] >= scan.stamps[0]:
                self._bad.add(number)
            for frame in frames:
                yield number, frame


class ForwardPass(ForwardDecoding):
    """The `DecodePass` that decodes every packet to learn what frames there are."""

    def __init__(self, scan: PacketScan, codec: av.VideoCodecContext, start: Fraction) -> None:
        super().__init__(scan, codec)
        end, flaws = extent(scan)
        clock = scan.source.clock
        numbers: list[int] = []
        slots, interlaced, size = [], False, 0
        self._kept: list[av.VideoFrame] = []
        for slot, number, frame in self._decode():
            if not numbers and not scan.from_start and not frame.key_frame:
                raise Untrusted
            numbers.append(number)
            slots.append(slot)
            interlaced |= frame.interlaced_frame
            if frame.is_corrupt:
                self._bad.add(number)
            size += sum(plane.buffer_size for plane in frame.planes)
            self._kept.append(frame)
            if size > KEPT_FRAME_BYTES:
                self._kept.clear()
        if not numbers:
            if not scan.from_start:
                raise Untrusted
            raise flaws[0].error() if flaws else VideoError(Reason.DAMAGED, "no frame of the video can be decoded.")
        # The decoder's order is the truth. Some files have the right times on the wrong packets.
        stamps = sorted(scan.stamps[slot] for slot in slots)
        if not scan.from_start and clock.seconds(stamps[0]) > start + SLACK:
            raise Untrusted
        if scan.source.stores_presentation_times:
            flaws += self._disorder([scan.stamps[slot] for slot in slots], stamps)
            if codec.name in _A_FRAME_A_PACKET and codec.field_order in _PROGRESSIVE and not interlaced:
                absent = set(range(numbers[0], len(scan.stamps))) - set(numbers) - scan.hidden
                self._bad.update(number for number in absent if scan.stamps[number] > stamps[0])
        if scan.from_start and scan.doubts_first_keyframe and 0 not in {*numbers, *scan.hidden}:
            self._bad.add(0)
        flaws += [flaw_at(scan, number) for number in sorted(self._bad)]
        self.timeline = Timeline(clock, stamps, end, flaws)

    def _disorder(self, found: list[int], ordered: list[int]) -> list[Flaw]:
        """Return the stretch in which time runs back by more than any codec reorders."""
        late = [stamp for place, stamp in enumerate(found) if stamp < ordered[max(0, place - 17)]]
        seconds = self._scan.source.clock.seconds
        return [Flaw(seconds(min(late)), None, Reason.DAMAGED)] if late else []

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        return self._chosen(self._kept or (frame for _, _, frame in self._decode()), wanted)
