"""Reads the packets that some clips need, and decodes nothing.

Packets are cheap and frames are dear, so all planning is done on what the packets show. A frame can only be decoded
from a keyframe before it, and packets come in decoding order, which is not the order on screen:

    packets    P  B  B  K  P  B  B  P  B  B  K  P  B  B  P  B  B ...
    on screen  3  1  2  4  7  5  6  10 8  9  11 14 12 13 17 15 16
                        |     [-- the clip --)                 |
    seek lands ^        the scan begins                        and ends well past the clip

1. Seek to the clip's start. If the first keyframe is too late, or the sound before the clip is missing, seek further
   back and try again. The last try reads from the file's start.
2. Note each video packet's time, and whether it is a keyframe, hidden or damaged. Each keyframe that is still before
   the clip makes all earlier packets useless, so the notes start afresh there.
3. Stop once 16 frames lie past the clip's end, since no later packet can then be shown inside it, and once the sound
   has passed the end too.
4. Look up any change of the codec's set-up that the seek has skipped (see `setup` and `earlier`).

The result is a `PacketScan`. `extent` finds the video's end and its flaws in it, and a decoder makes its plan from it.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import av

from clipshard.media.containers.complaints import Complaints
from clipshard.media.containers.continuity import Mark, transport_losses
from clipshard.media.containers.demux import Packet, Stamped, demux, seek_times
from clipshard.media.containers.earlier import earlier_changes
from clipshard.media.containers.file import SMALL_FILE
from clipshard.media.containers.opening_losses import opening_losses
from clipshard.media.containers.setup import EARLIER, CodecSetup
from clipshard.media.containers.sound_losses import SoundLosses, Stretch
from clipshard.media.containers.source import Source
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.sampling import Span
from clipshard.media.timeline import SLACK

PRE_ROLL = Fraction(1, 4)
"""Seconds of sound that are decoded before a clip and after it, for the codec and the resampler to settle."""

KEPT_BYTES = 32 * 2**20
"""Video packets up to this size stay in memory. More than that are read again when they are needed."""

NEAR_START = 30
"""A clip within this many seconds of the start of a small file is reached by reading, and not by a seek."""

MOST_REORDERED = 16
"""No codec puts more frames than this before one that is shown earlier."""


@dataclass
class PacketScan:
    """What the packets show, from a keyframe before a stretch to past its end. Lists are in decoding order."""

    source: Source
    from_start: bool
    """No earlier packet could be decoded."""
    setup: CodecSetup
    stamps: "array[int]" = field(default_factory=lambda: array("q"))
    keys: list[int] = field(default_factory=list)
    hidden: set[int] = field(default_factory=set)
    """Packets that are decoded and not shown."""
    without_picture: set[int] = field(default_factory=set)
    """Hidden packets that only set the codec up."""
    counted: set[int] = field(default_factory=set)
    """Packets of MPEG-PS that have no time of their own, and take theirs from the packet before."""
    losses: list[int] = field(default_factory=list)
    """Packets that are damaged, or follow lost data."""
    durations: list[tuple[int, int]] = field(default_factory=list)
    """The time and length of the latest packets, with those that only repeat a frame."""
    packets: "list[Packet] | None" = field(default_factory=list)
    sound: list[Stamped] = field(default_factory=list)
    sound_losses: list[Stretch] = field(default_factory=list)
    last_sound: Stamped | None = None
    """The last sound packet that was read, which may lie far past the stretch."""
    first_position: int = -1
    last_position: int = -1
    file_starts_at_keyframe: bool = False
    """It is known only if the scan read the file's start."""
    doubts_first_keyframe: bool = False
    """The container calls the first packet a keyframe, and the codec's parser does not."""
    lost_start: bool = False
    """Data was lost before the file's first keyframe."""
    has_empty_packets: bool = False
    reached_end: bool = False
    broke_off: bool = False
    _reading: tuple[int, Iterator[Stamped]] | None = None

    def read(self, first: int, stop: int) -> Iterator[Packet]:
        """Yield the video packets with these numbers."""
        if self.packets is not None:
            yield from self.packets[first:stop]
            return
        if self._reading is None or self._reading[0] > first or (self._reading[0] < first and self.source.can_seek):
            self._reading = first, self._find(first)
        (at, packets), self._reading = self._reading, None
        for number in range(at, stop):
            packet, stamp = next(packets, (None, None))
            if packet is None or stamp != self.stamps[number]:
                raise Untrusted
            if number >= first:
                yield packet
        self._reading = stop, packets

    def _find(self, number: int) -> Iterator[Stamped]:
        stamp, hidden = self.stamps[number], number in self.hidden
        for time in seek_times(self.source, self.source.clock.seconds(stamp)):
            packets = (pair for pair in demux(self.source, time) if _is_picture(self.source, pair[0]))
            for packet, found in packets:
                if found == stamp and (hidden or not packet.is_discard):
                    yield packet, found
                    yield from packets
                    return
                if found > stamp and packet.is_keyframe and time is not None:
                    break


def _is_picture(source: Source, packet: Packet) -> bool:
    return packet.stream_index == source.video.index and packet.size > 0


def scan(source: Source, span: Span, whole: bool = False, thorough: bool = False) -> PacketScan:
    """Return the packets around `span`. With `whole`, they begin at the file's start.

    With `thorough`, every earlier packet is searched for the codec's set-up, whatever that costs.
    """
    target = span.start if source.stores_presentation_times or not source.reorder_depth else span.start - 1
    is_near = span.start < NEAR_START and source.file.size < SMALL_FILE and source.kind in ("mov", "matroska", "flv")
    while True:
        first = min(target, span.start - PRE_ROLL * source.with_sound)
        for time in [None] if whole or is_near else seek_times(source, first):
            if found := _Scanner(source, span, None if whole else target, time).run():
                break
        assert found, "a scan from the file's start is always accepted"
        if len(found.stamps) > 1 or found.from_start or not found.reached_end:
            if time is not None:
                found.setup.add_earlier(earlier_changes(source, found.setup, found.first_position, thorough))
            return found
        target = source.clock.seconds(found.stamps[0] - 1)  # The last frame's length may take two frames to tell.


class _Scanner:
    """One attempt, from one seek."""

    def __init__(self, source: Source, span: Span, target: Fraction | None, time: Fraction | None) -> None:
        self.source, self.time = source, time
        self.scan = PacketScan(
            source, from_start=time is None, setup=CodecSetup(source.video.codec_context, source.kind)
        )
        self.sound_start = span.start - PRE_ROLL
        clock, end = source.clock, span.end
        self.target = None if target is None else clock.ticks(target)
        self.limit = None if end is None else clock.ticks(end + SLACK)
        self.give_up = None if end is None else clock.ticks(end + self.source.streams_apart)
        self.sound_first = source.sound_clock.ticks(self.sound_start)
        self.sound_limit = None if end is None else source.sound_clock.ticks(end + PRE_ROLL)
        self.sound_done = source.audio is None
        self.first_sound = range(*(source.sound_clock.ticks(span.start + after) for after in (0, 1)))
        self.has_first_sound = False
        """Once it has, a time that runs back must not cost the first of several clips its sound."""
        self.sound_losses = SoundLosses(source.file, source.kind, (source.audio or source.video).id, has_picture=True)
        self.sound_follows_loss = False
        self.marks: list[Mark] = []
        """In MPEG-TS, one for each of the scan's packets."""
        self.later_frames = self.kept_bytes = 0
        self.latest: int | None = None
        self.is_first = time is None
        codec = source.video.codec_context
        self.is_vp8 = bool(codec and codec.name == "vp8")

    def run(self) -> PacketScan | None:
        """Return the scan, or None if the seek landed too late."""
        scan, video = self.scan, self.source.video.index
        kind, with_sound = self.source.kind, self.source.with_sound
        lost, known = False, opening_losses(self.source)
        with Complaints() as log:
            try:
                for packet, stamp in demux(self.source, self.time):
                    if (log.lines and log.of_lost_data(kind, with_sound)) or (known and packet.pos in known):
                        lost, self.sound_follows_loss = True, self.time is None or scan.last_sound is not None
                    if packet.stream_index != video:
                        self._add_sound(packet, stamp)
                    elif self.later_frames > MOST_REORDERED:
                        if self.sound_done or (self.give_up is not None and stamp > self.give_up):
                            break
                    elif self._add_picture(packet, stamp, lost):
                        # An empty packet repeats a frame. NUT has none, unless a frame's header is damaged.
                        lost = not packet.size and (lost or self.source.kind == "nut")
                    else:
                        return None
                else:
                    scan.reached_end = True
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                scan.reached_end = lost = True
            scan.broke_off = scan.reached_end and (lost or None in known or log.of_lost_data(kind, with_sound))
        self._place_losses()
        if self.later_frames > MOST_REORDERED and self.sound_done:
            scan.reached_end = scan.broke_off = False
        if self.time is None:
            return scan
        # A broadcast repeats its set-up every so often, so an earlier seek soon finds it.
        lacks_setup = self.source.may_jump and scan.setup.travels_in_packets and not scan.setup.has_whole_setup(0)
        return scan if scan.stamps and self._has_all_sound(self.time) and not lacks_setup else None

    def _place_losses(self) -> None:
        scan, source = self.scan, self.source
        scan.sound_losses = self.sound_losses.stretches()
        if self.marks:
            found = transport_losses(source.file, source.video.id, self.marks, is_sound=False)
            scan.losses = sorted({*scan.losses, *(number for loss in found for number in range(*loss))})

    def _has_all_sound(self, time: Fraction) -> bool:
        audio, sound = self.source.audio, self.scan.sound
        if audio is None or self.sound_start - time >= self.source.streams_apart:
            return True
        return bool(sound) and sound[0][1] <= max(self.sound_first, audio.start_time or 0)

    def _add_sound(self, packet: Packet, stamp: int) -> None:
        if packet.size and not packet.is_discard:
            self.scan.last_sound = packet, stamp
        if self.sound_done or not packet.size:
            return
        if stamp <= self.sound_first and not self.has_first_sound:
            self.scan.sound.clear()
        self.has_first_sound |= stamp in self.first_sound
        self.scan.sound.append((packet, stamp))
        self.sound_losses.add(packet, stamp, self.sound_follows_loss)
        self.sound_follows_loss = False
        self.sound_done = self.sound_limit is not None and stamp > self.sound_limit

    def _add_picture(self, packet: Packet, stamp: int, lost: bool) -> bool:
        """Note a video packet, or return False if it shows that the seek landed too late."""
        scan, change = self.scan, self.scan.setup.change_in(packet)
        only_setup = change is not None and change.is_all
        is_key = packet.is_keyframe and packet.size > 0 and not only_setup
        if self.is_first and packet.size and not only_setup:
            # A damaged keyframe no longer looks like one, and would pass for a recording that began between two.
            self.is_first = False
            is_key = is_key or (change is not None and change.is_whole) or self.source.calls_keyframe(packet, stamp)
            scan.file_starts_at_keyframe, scan.doubts_first_keyframe = is_key, is_key and not packet.is_keyframe
        hidden = (
            packet.is_discard or only_setup or (self.is_vp8 and packet.size > 0 and not memoryview(packet)[0] & 0x10)
        )
        early = self.target is not None and stamp <= self.target
        if self.time is not None and not scan.keys:
            if not is_key or hidden:
                if change:
                    scan.setup.add(EARLIER, change)
                return True
            if not early:
                return False
            lost = False
        elif is_key and scan.stamps and self.target is not None:
            fresh_start = early and not hidden and (self.latest is None or stamp > self.latest)
            if fresh_start or not scan.keys:
                has_lost = lost or bool(scan.losses) or any(mark.is_corrupt for mark in self.marks)
                self._start_afresh(lost_start=not early and has_lost)
                lost = False
        if not hidden:
            self.latest = stamp if self.latest is None or stamp > self.latest else self.latest
            self.later_frames += self.limit is not None and stamp > self.limit and (is_key or bool(scan.keys))
            if is_key:
                scan.durations.clear()
            scan.durations.append((stamp, packet.duration or 0))
        if not packet.size:
            scan.has_empty_packets = True
            return True
        number = len(scan.stamps)
        scan.stamps.append(stamp)
        scan.last_position = packet.pos or -1
        if not number:
            scan.first_position = scan.last_position
        if change:
            scan.setup.add(number, change)
            lost |= change.follows_loss
        if packet.pos is None and self.source.kind == "mpeg":
            scan.counted.add(number)
        if only_setup:
            scan.without_picture.add(number)
        if is_key:
            scan.keys.append(number)
        if hidden:
            scan.hidden.add(number)
        if self.source.kind == "mpegts":
            self.marks.append(Mark.of(packet, stamp))
        else:
            lost |= packet.is_corrupt or (self.source.kind == "avi" and self._has_slipped(packet, stamp))
        if lost:
            scan.losses.append(number)
        if scan.packets is not None:
            scan.packets.append(packet)
            self.kept_bytes += packet.size
            if self.kept_bytes > KEPT_BYTES:
                scan.packets = None
        return True

    def _start_afresh(self, lost_start: bool) -> None:
        """Drop the packets so far, from which no frame of the stretch is predicted."""
        scan = self.scan
        scan.from_start, scan.lost_start = scan.from_start and not scan.keys, lost_start
        scan.stamps, scan.keys, scan.losses, scan.packets, self.kept_bytes = array("q"), [], [], [], 0
        scan.hidden, scan.without_picture, scan.counted, self.marks = set(), set(), set(), []
        scan.setup.renumber()

    def _has_slipped(self, packet: Packet, stamp: int) -> bool:
        """AVI times are counted, so past a lost chunk they are too early. The index still has them right."""
        stamps, frames = self.scan.stamps, self.source.video.frames
        if len(stamps) == 1 and stamp > 0 and not packet.is_keyframe:
            return True  # The chunks before it, with the first keyframe, could not be read.
        if len(stamps) > 1 and stamps[-2] + 1 < frames <= stamp:
            return True  # A chunk's size is damaged, and the index itself is being read as frames.
        entries = self.source.video.index_entries
        at = entries.search_timestamp(stamp + 1, backward=False, any_frame=True)
        return at >= 0 and packet.pos is not None and entries[at].pos < packet.pos
