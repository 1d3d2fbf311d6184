"""Finds the place of damage that the demuxer met while the file was being opened.

FFmpeg reads the first seconds ahead and hands those packets out later, so its complaint comes long before the packet
that it is about. Reading them a second time brings the two together.
"""

from contextlib import closing
from fractions import Fraction

import av

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.complaints import Complaints
from clipshard.media.containers.source import Source

STEP_OVER_DAMAGE = ("matroska", "ogg", "flv", "nut", "asf")
"""These demuxers go on past lost data, and tell only the log."""
READ_AHEAD = 8 * 2**20
"""FFmpeg stops at 5 MB of packets."""


def opening_losses(source: Source) -> set[int | None]:
    """Return the byte positions of the early packets that follow lost data. None stands for the file's end.

    Raises VideoError if the very start is lost, since time zero is then not known.
    """
    if source.kind == "avi" and _skips_first_chunk(source):
        raise lost_start()
    if not source.complained_at_opening or source.kind not in STEP_OVER_DAMAGE:
        return set()
    probe = source.again()
    losses: set[int | None] = set()
    first, whole_until = 0, None
    with closing(probe.container), Complaints() as log:
        try:
            probe.container.seek(probe.video.start_time or 0, stream=probe.video)
            log.lines.clear()
            for packet in probe.packets():
                if packet.stream is probe.video:
                    first = first or packet.pos or 0
                if log.lines and packet.pos is not None and log.of_lost_data(source.kind, source.with_sound):
                    losses.add(packet.pos)
                elif not losses and packet.dts is not None:
                    whole_until = packet.dts * Fraction(packet.time_base) - source.clock.zero
                if (packet.pos or 0) > READ_AHEAD:
                    break
            if log.of_lost_data(source.kind, source.with_sound):
                losses.add(None)
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            losses.add(None)
    if first not in losses and (losses or source.is_cut_short()):
        # A sound track whose first packets went with the loss may have started before the picture.
        starts = (source.start_of(stream) for stream in source.container.streams.audio)
        if source.clock.zero > 0 and losses - {None} and any(start >= (whole_until or 0) for start in starts):
            raise lost_start()
        return losses
    if source.clock.zero > 0:
        raise lost_start()
    return losses | {first} if first and source.start_of(source.video) else losses


def lost_start() -> VideoError:
    return VideoError(Reason.DAMAGED, "the start of the file is damaged, so its times are not known.")


def _skips_first_chunk(source: Source) -> bool:
    """FFmpeg lines an AVI's index up with the first chunk that it finds, so past a damaged one all times are off."""
    indexes = [stream.index_entries for stream in source.container.streams]
    first, at, in_frames = min((entries[0].pos for entries in indexes if len(entries)), default=0), 12, False
    while at < first:
        head = source.file.read(at, 12)
        size = int.from_bytes(head[4:8], "little")
        is_open = head[:4] == b"LIST" and head[8:] in (b"movi", b"rec ")
        if in_frames and not head[:4].isalnum():
            return True
        at, in_frames = at + (12 if is_open else 8 + size + size % 2), in_frames or is_open
    return in_frames and at > first
