"""Reads the packets of a sound file's track from any time on, and notes where some are lost."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, takewhile
from typing import cast

import av
from av.container import InputContainer
from av.stream import Discard

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.complaints import Complaints
from clipshard.media.containers.demux import Packet, Stamped
from clipshard.media.containers.file import SMALL_FILE, VideoFile
from clipshard.media.containers.opening_losses import READ_AHEAD, STEP_OVER_DAMAGE, lost_start
from clipshard.media.containers.sound_losses import SoundLosses, Stretch
from clipshard.media.containers.source import open_container
from clipshard.media.containers.truncation import is_cut_short
from clipshard.media.sound.completeness import skips_first_sound
from clipshard.media.sound.seek_table import COUNTED_KINDS, TAIL, SeekTable, counted, landmarks_of

_TIMED_KINDS = {"flac", "mov", "ogg", "matroska"}
_PCM_KINDS = {"wav", "w64", "aiff", "caf", "au"}


class SoundStream:
    """All times are in the stream's own ticks. One reading is under way at a time."""

    def __init__(self, file: VideoFile, container: InputContainer, number: int, location: str) -> None:
        """Take over a container that has just been opened."""
        self.file, self._container, self._number, self._location = file, container, number, location
        self.kind = container.format.name.split(",")[0]
        self.tick = Fraction(self.stream.time_base or 1)
        self.tags = dict(container.metadata)
        self.claimed_seconds = (self.stream.duration or 0) * self.tick or Fraction(
            container.duration or 0, av.time_base
        )
        self.broke_off = False
        """Whether the current reading has ended at data that can't be read."""
        self._surveyed: list[Stamped] = []
        """A small file's packets, from its survey until its first reading."""
        packets = self._packets()
        if (first := next(packets, None)) is None:
            raise VideoError(Reason.TRUNCATED, "the file ends before its first sample.")
        self.first, self.first_stamp = first, first.pts or 0
        self._unread: Iterator[Packet] | None = chain([first], packets)
        if skips_first_sound(file, self.kind, first):
            raise lost_start()
        self._opening_losses = self._find_opening_losses()

    @property
    def stream(self) -> av.AudioStream:
        return cast(av.AudioStream, self._container.streams[self._number])

    def reopened(self) -> av.AudioStream:
        return cast(av.AudioStream, open_container(self.file).streams[self._number])

    def losses(self) -> list[Stretch]:
        """Return the stretches that are lost, as far as the current reading has come."""
        surveyed = self._landmarks.losses if self.kind in COUNTED_KINDS else []
        return [*self._opening_losses, *surveyed, *self._losses.stretches()]

    def read(self, stamp: int) -> Iterator[Stamped]:
        """Return the packets from this time or an earlier one, or from the file's start."""
        surveyed, self._surveyed = self._surveyed, []
        if self.kind in COUNTED_KINDS and (landmark := self._landmarks.before(stamp)):
            stamp, position = landmark
            self._container.seek(position, unsupported_byte_offset=True)
            self._unread = None
            return self._landmarks.corrected(self._timed(self._packets(), stamp), position)
        if self.kind in COUNTED_KINDS:
            return self._landmarks.corrected(surveyed or self._from_start(), None)
        # A seek can land late, and in Ogg the first packet after it can have a wrong time.
        back = math.ceil(1 / self.tick / 2)
        while (self._is_pcm or self.kind in _TIMED_KINDS) and stamp - back > max(self.first_stamp, 0):
            self._unread = None
            with suppress(av.FFmpegError):
                self._container.seek(stamp - back, stream=self.stream)
                packets = self._packets()
                first = next(packets, None)
                if first is not None and first.pts is not None and first.pts < stamp - back // 2:
                    return self._timed(chain([first], packets), first.pts)
            back *= 3
        return self._from_start()

    def tail(self) -> list[Stamped]:
        """Return the last few packets."""
        if self.kind in COUNTED_KINDS:
            return self._landmarks.tail
        return list(deque(self.read(self.first_stamp + math.floor(self.claimed_seconds / self.tick)), TAIL))

    def close(self) -> None:
        self._container.close()

    @property
    def _is_pcm(self) -> bool:
        return self.kind in _PCM_KINDS and self.stream.codec_context.name.startswith("pcm_")

    @cached_property
    def _landmarks(self) -> SeekTable:
        return landmarks_of(self.file, self._location, self._to_survey)

    def _to_survey(self) -> Iterable[Stamped]:
        if self.file.size > SMALL_FILE:
            return self._from_start()
        packets = list(self._from_start())
        self._surveyed = [] if self._losses.stretches() else packets
        return packets

    def _find_opening_losses(self) -> list[Stretch]:
        """Read again the packets that FFmpeg read ahead, if it met damage in them before anybody listened."""
        if self.kind not in STEP_OVER_DAMAGE:
            return []
        with Complaints() as log:
            open_container(self.file).close()
        if not log.of_lost_data(self.kind, with_sound=True):
            return []
        self._unread = None
        with suppress(av.FFmpegError):
            self._container.seek(self.first_stamp, stream=self.stream)
        deque(takewhile(lambda packet: (packet.pos or 0) < READ_AHEAD, self._packets()), maxlen=0)
        found = self._losses.stretches()
        is_placed = all(since > -math.inf for since, _ in found) and (found or is_cut_short(self.kind, self.file))
        if self.first_stamp > 0 and not is_placed and self.kind != "ogg":  # An Ogg file's pages have told already.
            raise lost_start()
        return found

    def _from_start(self) -> Iterator[Stamped]:
        packets, self._unread = self._unread, None
        if packets is None:
            if self._is_pcm:
                self._container.seek(0, stream=self.stream)
            else:  # After a seek, the first packets may lack their times or the encoder's delay.
                self._container.close()
                self._container = open_container(self.file)
            packets = self._packets()
        return self._timed(packets, self.first_stamp)

    def _timed(self, packets: Iterable[Packet], first: int) -> Iterator[Stamped]:
        if self.kind in COUNTED_KINDS:
            return counted(packets, first, float(1 / (self.tick * self.stream.codec_context.sample_rate)))
        return _stamped(packets, first)

    def _packets(self) -> Iterator[Packet]:
        """Yield packets from where the demuxer stands."""
        for stream in self._container.streams:
            stream.discard = Discard.default if stream.index == self._number else Discard.all
        demuxed, log, self.broke_off = self._container.demux(self.stream), Complaints(), False
        self._losses = losses = SoundLosses(self.file, self.kind, self.stream.id, has_picture=False)
        # FLAC says nothing of the damage that it steps over, but numbers its frames.
        listening, is_numbered = log if self.kind in STEP_OVER_DAMAGE else nullcontext(), self.kind == "flac"
        lost, due = False, None
        while True:
            try:
                with listening:
                    packet = next(demuxed, None)
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                packet, lost = None, True
            stamp = None if packet is None else packet.pts
            lost |= bool(log.lines) and log.of_lost_data(self.kind, with_sound=True)
            if packet is None or (not packet.size and stamp is None):
                if lost:
                    self.broke_off = True
                    losses.break_off()
                return
            heartbeat.beat()
            if stamp is not None:
                losses.add(packet, stamp, lost or (is_numbered and due not in (None, stamp)))
                lost, due = False, stamp + (packet.duration or 0)
            if packet.size:
                yield packet


def _stamped(packets: Iterable[Packet], stamp: int) -> Iterator[Stamped]:
    for packet in packets:
        stamp = stamp if packet.pts is None else packet.pts
        yield packet, stamp
        stamp += packet.duration or 0
