"""Decodes the sound packets around one clip, and fails the clip if the codec reports damage that reaches it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
from av.codec.context import Flags2

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.complaints import Complaints, is_damage
from clipshard.media.containers.continuity import begins_recording
from clipshard.media.containers.demux import Packet, Stamped
from clipshard.media.containers.file import VideoFile
from clipshard.media.sound.framing import PADDING, frames_in, has_header, is_tag, stated_size
from clipshard.media.sound.mixing import TimedFrame
from clipshard.media.sound.seek_table import COUNTED_KINDS
from clipshard.media.timeline import Clock

_NEEDS_NO_DEMUXER = re.compile(r"aac|mp3float|mp2|opus|vorbis|flac|alac|e?ac3|pcm_([su]\d+|f32|f64)(le|be)?")
"""The codecs that their extradata, rate and channels set up in full."""
_CUT_ANYWHERE = {"mpegts", "mpeg", "avi", "wav", *COUNTED_KINDS}
"""These containers hold a plain run of bytes, so cutting a file often leaves half a packet at either end."""
_REACH = 2
"""Frames overlap, so damage to one packet spoils the sound of this many, itself included."""
_RESAMPLERS_REACH = Fraction(1, 100)
_REMARKS = re.compile(r"sbr_dequant|Parametric Stereo signaled|SBR (signaled|was found)|backstep|overread, skip")
"""What HE-AAC and MP3 decoders log about intact sound: late or modest headers, and bits kept before a cut."""
_DAMAGE_WARNINGS = re.compile(r"idelta overflow|unknown prediction type")
_BATCH = 8
"""Packets to decode each time that the log is turned on."""


def fresh_codec(stream: av.AudioStream, reopened: Callable[[], av.AudioStream]) -> av.AudioCodecContext:
    """Return an unused decoder. Flushing is not enough: AAC's noise generator would carry over from clip to clip."""
    model = stream.codec_context
    if model is None:
        raise VideoError(Reason.UNSUPPORTED, "the built-in decoder lacks this file's sound codec.")
    if _NEEDS_NO_DEMUXER.fullmatch(model.name):
        codec = model.codec.create("audio")
        codec.extradata, codec.sample_rate = model.extradata, model.sample_rate
        if model.layout.nb_channels:
            codec.layout = model.layout
    else:
        codec = reopened().codec_context
    codec.thread_count = 1
    codec.flags2 |= Flags2.skip_manual  # Pre-roll is cut by its time, so the decoder must not drop it too.
    # Decoders otherwise paper over damage. Some MP3 encoders write wrong checksums, and players ignore them.
    codec.options = {"err_detect": "explode" if model.name.startswith("mp") else "explode+crccheck"}
    try:
        codec.open()
    except av.FFmpegError as error:
        raise VideoError(Reason.UNSUPPORTED, f"the {model.name} sound can't be set up ({error.strerror}).") from None
    return codec


@dataclass(frozen=True)
class SoundDecoder:
    """Serves one clip."""

    codec: av.AudioCodecContext
    clock: Clock
    kind: str
    """The container's name."""
    file: VideoFile

    def frames(self, packets: Iterable[Stamped], start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        """Yield the packets' frames with their times. The packets reach past the clip unless the file ends first."""
        tick, zero = float(self.clock.tick), float(self.clock.zero)
        # MPEG-TS stores one time for several packets. FFmpeg guesses the others', and wrongly once the rate changes.
        shares_times, has_time = self.kind == "mpegts", False
        begin, stop = self.clock.ticks(start), self.clock.ticks(end + _RESAMPLERS_REACH)
        guessed: list[TimedFrame] = []
        for packet, stamp, frames in self._decoded(packets, begin, stop):
            is_guess = packet.pts is None or (shares_times and packet.pos is None)
            if is_guess and not has_time:
                guessed += [(None if at else stamp * tick - zero, frame) for at, frame in enumerate(frames)]
                continue
            if not has_time:
                yield from ((None, frame) for _, frame in guessed)
                has_time = True
            time = None if is_guess else stamp * tick - zero
            for frame in frames:
                yield time, frame
                time = None
        if not has_time:
            yield from guessed

    def _decoded(
        self, packets: Iterable[Stamped], begin: int, stop: int
    ) -> Iterator[tuple[Packet, int, list[av.AudioFrame]]]:
        """Yield the packets that give sound, and raise for damage that reaches in between two times."""
        damage, damaged, is_first = None, 0, True
        before: Packet | None = None
        for number, (packet, stamp, frames, complaint) in enumerate(self._attempts(iter(packets))):
            if damage and number - damaged <= _REACH and stamp > begin:
                raise damage
            # A parser may find a false header in half a packet, and make two of it. The second has no position.
            is_first = is_first and bool(complaint) and (number == 0 or (number == 1 and packet.pos is None))
            if complaint and stamp < stop and not self._is_harmless(packet, is_first):
                at = max(0.0, float(self.clock.seconds(stamp)))
                damage = VideoError(Reason.DAMAGED, f"the sound is damaged at {at:.2f} s ({complaint}).")
                damaged = number
            if not complaint:
                before = packet
            if frames and not packet.is_discard:
                yield packet, stamp, frames
        is_due = damage and damaged == number and stamp + (packet.duration or 0) > begin
        if damage and is_due and not self._is_loose_end(bytes(packet), bytes(before) if before else b""):
            raise damage

    def _attempts(self, packets: Iterator[Stamped]) -> Iterator[tuple[Packet, int, list[av.AudioFrame], str]]:
        """Yield each packet with its frames, and with what the codec had against it. Some tell only the log."""
        decode, log = self.codec.decode, Complaints()
        while batch := list(islice(packets, _BATCH)):
            attempts = []
            with log:
                for packet, stamp in batch:
                    try:
                        frames, complaint = decode(packet), ""
                    except av.error.MemoryError:
                        raise
                    except av.FFmpegError as error:
                        frames, complaint = [], error.strerror or "it can't be decoded"
                    if log.lines:
                        complaint = complaint or _first_damage(log.lines)
                        log.lines.clear()
                    attempts.append((packet, stamp, frames, complaint))
            heartbeat.beat()
            yield from attempts

    def _is_harmless(self, packet: Packet, is_first: bool) -> bool:
        """Tell whether a packet that can't be decoded is of a kind that intact files have."""
        data = bytes(packet)
        is_setup = data == self.codec.extradata  # Some phones store it again, as the first packet.
        # The header that a parser finds in half a packet is a false one.
        is_headless = not has_header(data) or packet.pos is None
        is_torn = is_first and is_headless and self.kind in _CUT_ANYWHERE and "adpcm" not in self.codec.name
        if is_torn and self.kind == "mpegts" and packet.pos is not None:
            is_torn = not begins_recording(self.file, packet.stream.id, packet.pos)
        return is_tag(data) or is_setup or is_torn

    def _is_loose_end(self, last: bytes, whole: bytes) -> bool:
        """Tell by a whole packet whether the file's last one is what a cut has left, or bytes that were appended."""
        if self.kind not in _CUT_ANYWHERE:
            return False
        if not has_header(whole) or not last.strip(b"\0") or len(last) < 6:
            return True
        size = stated_size(last) or len(whole)
        if has_header(last) and len(last) <= size + PADDING:
            return len(last) < size
        return self.kind in (*COUNTED_KINDS, "wav") and not frames_in(len(last), size)


def _first_damage(lines: list[tuple[int, str, str]]) -> str:
    for level, _, text in lines:
        if (is_damage(level, text) or _DAMAGE_WARNINGS.search(text)) and not _REMARKS.search(text):
            return text.strip()
    return ""
