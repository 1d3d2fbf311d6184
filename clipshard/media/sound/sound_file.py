"""Reads a file that has sound and no moving picture.

Its clock is the count of samples. Time zero is the first sample that was given to the encoder, and the end is the last:
the delay and padding that lossy encoders add are left out wherever the file tells of them.
"""

import re
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, chain

import av
from av.container import InputContainer

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.demux import Packet, Stamped
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.sound_chunks import sound_layout
from clipshard.media.containers.streams import choose_soundtrack
from clipshard.media.sampling import Span, end_within
from clipshard.media.sound.codec import SoundDecoder, fresh_codec
from clipshard.media.sound.completeness import is_chained_flac, is_chained_ogg, is_truncated
from clipshard.media.sound.level import within_full_scale
from clipshard.media.sound.mixing import TimedFrame
from clipshard.media.sound.track import SoundStream
from clipshard.media.timeline import Clock
from clipshard.media.units import MICROSECONDS

_PRE_ROLL = Fraction(1, 2)
"""Seconds that are decoded before a clip and after it, for the codec and the resampler to settle."""
_MP3_PRE_ROLL, _MP3_RESERVOIR, _MP3_HEADER = 8, 511, 38
"""An MP3 frame may keep 511 bytes in earlier frames. At the lowest bit rates, those are several seconds' worth."""
_EDIT_ROUNDING = Fraction(1, 500)
"""An MP4's edit list counts in ticks as long as 1/600 s."""
_APPLES_LENGTH = re.compile(r"\s*(?:[0-9A-F]{8} ){3}([0-9A-F]{16})")
"""The `iTunSMPB` tag: a zero, the delay, the padding, and the true number of samples."""


class SoundFile:
    def __init__(
        self, file: VideoFile, container: InputContainer, location: str, audio_track: int | str | None
    ) -> None:
        """Take over a container that has just been opened."""
        if (stream := choose_soundtrack(container.streams.audio, audio_track)) is None:
            raise VideoError(Reason.NOT_VIDEO, "the file has neither sound nor video.")
        if container.format.name == "ogg" and is_chained_ogg(file):
            detail = "the file is several Ogg streams end to end, each with a clock of its own. Convert it to FLAC."
            raise VideoError(Reason.UNSUPPORTED, detail)
        if container.format.name == "flac" and is_chained_flac(file):
            detail = "the file is several FLAC files end to end, each with a clock of its own. Join them with sox."
            raise VideoError(Reason.UNSUPPORTED, detail)
        self._unread = layout.unread if (layout := sound_layout(file)) else ""
        self._track = track = SoundStream(file, container, stream.index, location)
        codec = fresh_codec(stream, track.reopened)
        if not codec.sample_rate:
            raise VideoError(Reason.DAMAGED, "the file has no sound that can be decoded.")
        self._rate = codec.sample_rate
        self._is_coarse = track.tick * self._rate > 1
        self._clock = Clock(track.tick, _zero(track, codec))
        tail = track.tail()
        end, (last, last_stamp) = self._last_sample(tail, codec), tail[-1]
        self._end = Fraction(round(end * MICROSECONDS), MICROSECONDS)
        is_cut = track.broke_off or is_truncated(file, track.kind, track.first, last, track.claimed_seconds - end)
        # What a cut has left of the last packet is not to be trusted.
        self._cut_at = min(end, self._clock.seconds(last_stamp)) if is_cut else None

    def end(self) -> Fraction:
        return self._end

    def clip(self, span: Span) -> tuple[Fraction, Iterator[TimedFrame]]:
        """Return where a clip really ends and the frames around it, or raise the reason why the file lacks it."""
        if self._cut_at is not None and (span.end is None or span.end > self._cut_at):
            raise VideoError(Reason.TRUNCATED, f"the file is cut short: its data ends at {float(self._end):.2f} s.")
        if self._unread and (span.end is None or span.end > self._end):
            detail = f"the file's header ends its sound at {float(self._end):.2f} s, but {self._unread}"
            raise VideoError(Reason.DAMAGED, detail)
        start, end = span.start, end_within(span, self._end, "sound")
        track = self._track
        decoder = SoundDecoder(fresh_codec(track.stream, track.reopened), self._clock, track.kind, track.file)
        frames = within_full_scale(decoder.frames(self._around(start, end), start, end), track.file, track.stream)
        return end, self._with_exact_times(frames) if self._is_coarse else frames

    def close(self) -> None:
        self._track.close()

    def _around(self, start: Fraction, end: Fraction) -> Iterator[Stamped]:
        """Yield the packets from just before the pre-roll to just after the post-roll."""
        early, begin, stop, late = map(self._clock.ticks, (start - _PRE_ROLL, start, end, end + _PRE_ROLL))
        is_mp3 = self._track.stream.codec_context.name == "mp3float"
        packets = self._track.read(self._clock.ticks(start - _MP3_PRE_ROLL) if is_mp3 else early)
        before: deque[Stamped] = deque(maxlen=_MP3_RESERVOIR if is_mp3 else 1)
        for packet, stamp in packets:
            if stamp > early:
                packets = chain([(packet, stamp)], packets)
                break
            before.append((packet, stamp))
        held = accumulate(max(1, packet.size - _MP3_HEADER) for packet, _ in reversed(before))
        needed = 1 + sum(size < _MP3_RESERVOIR for size in held)
        yield from list(before)[-needed:]
        for packet, stamp in packets:
            yield packet, stamp
            if stamp > late:
                break
        for since, until in self._track.losses():
            if since < stop and until > begin:
                at = float(self._clock.seconds(int(max(since, begin))))
                raise VideoError(Reason.DAMAGED, f"the sound is damaged at about {max(at, 0):.2f} s.")

    def _last_sample(self, tail: list[Stamped], codec: av.AudioCodecContext) -> Fraction:
        """Return the time at which the sound ends, without the encoder's padding."""
        track, end, longest, limits = self._track, Fraction(0), Fraction(0), []
        for packet, stamp in tail:
            time, stated = self._clock.seconds(stamp), (packet.duration or 0) * track.tick
            try:
                length = sum((Fraction(f.samples, f.sample_rate) for f in codec.decode(packet)), Fraction(0))
            except av.FFmpegError:
                length = Fraction(0)
            if (longest := max(longest, length)) and self._is_coarse:
                time = Fraction(round(self._exact(float(time), float(longest)) * self._rate), self._rate)
            if track.kind == "mov" or not (length or track.kind in ("mp3", "aac")):  # Those two may end in a tag.
                length = stated or length
            if length:
                end = time + length
            if length and (padding := _trimmed(packet)[1]):
                limits.append(end - Fraction(padding, self._rate))
        # FFmpeg finds an MP3's padding by counting frames, and so misses it once damage has swallowed some.
        if track.kind == "mp3" and track.losses() and 0 < end - track.claimed_seconds < 2 * longest:
            limits.append(track.claimed_seconds)
        if track.kind == "mov":
            if 0 < track.claimed_seconds < end - _EDIT_ROUNDING:
                limits.append(track.claimed_seconds)
            if (noted := _APPLES_LENGTH.match(track.tags.get("iTunSMPB", ""))) and (count := int(noted[1], 16)):
                limits.append(count * track.tick)
        return max(Fraction(0), min([end, *limits]))

    def _with_exact_times(self, frames: Iterable[TimedFrame]) -> Iterator[TimedFrame]:
        for time, frame in frames:
            yield None if time is None else self._exact(time, frame.samples / frame.sample_rate), frame

    def _exact(self, time: float, length: float) -> float:
        """Undo Matroska's rounding to milliseconds, for a frame that is a whole number of lengths from the first."""
        tick = float(self._clock.tick)
        first = self._track.first_stamp * tick - float(self._clock.zero)
        exact = first + round((time - first) / length) * length
        return exact if abs(exact - time) < 1.6 * tick else time


def _zero(track: SoundStream, codec: av.AudioCodecContext) -> Fraction:
    """Return the time of the first sample that is not the encoder's delay."""
    begin = track.first_stamp * track.tick
    if codec.name == "vorbis":  # Its first packet gives no sound.
        begin += (track.first.duration or 0) * track.tick
    elif delay := _trimmed(track.first)[0] or codec.delay:
        return begin + Fraction(delay, codec.sample_rate)
    return max(begin, Fraction(0))


def _trimmed(packet: Packet) -> tuple[int, int]:
    """Return how many samples the file says to leave out from this packet's start on, and before its end."""
    if not packet.has_sidedata("skip_samples"):
        return 0, 0
    delay, padding = struct.unpack_from("<II", bytes(packet.get_sidedata("skip_samples")))
    return delay, padding
