"""Turns a demuxer's reports of lost data into the stretches of a sound track that are missing or misplaced."""

import math

from clipshard.media.containers.continuity import Mark, transport_losses
from clipshard.media.containers.demux import Packet
from clipshard.media.containers.file import VideoFile

Stretch = tuple[float, float]
"""From when and until when, in the track's ticks. Either may be infinite."""

_DOUBTFUL_PAGES = 3
"""After a lost Ogg page, FFmpeg counts on from the wrong time until the next page that gives one has ended."""


class SoundLosses:
    """Takes a track's packets in file order."""

    def __init__(self, file: VideoFile, kind: str, stream_id: int, has_picture: bool) -> None:
        """Beside a picture, lost data is the sound's only if it leaves a gap in the sound's times."""
        self._file, self._kind, self._stream_id, self._has_picture = file, kind, stream_id, has_picture
        self._marks: list[Mark] = []
        self._found: list[Stretch] = []
        self._open: Stretch | None = None
        self._pages: set[int | None] = set()
        self._latest = self._due = -math.inf

    def add(self, packet: Packet, stamp: int, follows_loss: bool) -> None:
        if self._kind == "mpegts":
            self._marks.append(Mark.of(packet, stamp))
        if follows_loss and self._open is None:
            self._open, self._pages = (self._latest, stamp), set()
        if self._open is not None:
            self._pages.add(packet.pos)
            slack = (self._due - self._latest) / 2 if self._due > -math.inf else 0
            if stamp > self._due + slack:
                self._found.append((self._open[0], stamp))
                self._open = None
            elif stamp >= self._due - slack and (self._kind != "ogg" or len(self._pages) > _DOUBTFUL_PAGES):
                self._found += [] if self._has_picture else [self._open]
                self._open = None
        self._latest, self._due = stamp, stamp + (packet.duration or 0)

    def break_off(self) -> None:
        """Note that all is lost after the packets so far."""
        self._open = self._open or (self._latest, math.inf)

    def stretches(self) -> list[Stretch]:
        marks, found = self._marks, [*self._found, *([(self._open[0], math.inf)] if self._open else [])]
        for first, stop in transport_losses(self._file, self._stream_id, marks, is_sound=True) if marks else ():
            found.append((marks[first].stamp, marks[stop].stamp if stop < len(marks) else math.inf))
        return found
