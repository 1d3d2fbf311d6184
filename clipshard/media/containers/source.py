"""Opens a video file, and nothing besides it, and picks its streams."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers import matroska, mp4
from clipshard.media.containers.complaints import Complaints
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.jumps import (
    has_jump,
    is_random_access_point,
    probe_offsets,
    program_clock_runs_on,
    starts_program_clock,
)
from clipshard.media.containers.margins import Margins, clean_aperture, pixel_crop
from clipshard.media.containers.sound_chunks import sound_layout
from clipshard.media.containers.streams import choose_soundtrack, choose_video, moving_pictures, soundtracks_of
from clipshard.media.containers.truncation import is_cut_short, mxf_footer, size_without_padding
from clipshard.media.timeline import Clock

_SEEK_WELL = {"mov", "matroska", "avi", "flv", "asf", "nut"}
_DECODING_TIMES_ONLY = {"avi", "asf", "mpeg"}
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
"""Makes `av.open` accept tags that are not UTF-8, as PyAV 19 does unasked."""
_ALPHA_CODECS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_BLOCK = 256 * 1024


class _Cursor:
    """What FFmpeg reads through. It has no name, so only the content decides the format."""

    def __init__(self, file: VideoFile) -> None:
        layout = sound_layout(file)
        self._pieces = layout.pieces if layout else [range(size_without_padding(file))]
        self._starts = list(accumulate(map(len, self._pieces), initial=0))
        self._file, self._position, self._size = file, 0, self._starts[-1]

    def read(self, length: int) -> bytes:
        if self._position >= self._size:
            return b""
        number = bisect_right(self._starts, self._position) - 1
        piece = self._pieces[number][self._position - self._starts[number] :][:length]
        data = self._file.read(piece.start, len(piece)) if isinstance(piece, range) else piece
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = offset + (0, self._position, self._size)[whence]
        if not 0 <= target < 2**62:
            return -1
        self._position = target
        return target

    def tell(self) -> int:
        return self._position


def open_container(file: VideoFile) -> InputContainer:
    """Return a demuxer at the file's start."""
    if not file.size:
        raise VideoError(Reason.NOT_VIDEO, "the file is empty.")
    # With no protocol allowed, a playlist can't open the files or addresses that it names.
    options = {"protocol_whitelist": "none"}
    if file.read(8, 4) == b"WAVE":
        options["max_probe_packets"] = "2"  # FFmpeg would search 32 packets of PCM for a codec in disguise.
    try:
        cursor = cast(BinaryIO, _Cursor(file))
        return cast(InputContainer, av.open(cursor, "r", buffer_size=_BLOCK, container_options=options, **ANY_TAGS))
    except av.error.MemoryError:
        raise
    except av.FFmpegError as error:
        raise _refusal(file.read(0, 512), error) from None


def _refusal(head: bytes, error: av.FFmpegError) -> VideoError:
    text = head.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if head[4:8] == b"ftyp":
        return VideoError(Reason.TRUNCATED, "the MP4 has no usable index (moov): it is cut short or damaged.")
    if text.startswith((b"#extm3u", b"ffconcat", b"v=0")) or b"<mpd" in text:
        return VideoError(Reason.NOT_VIDEO, "the file is a playlist, and the files that it names are not opened.")
    if text.startswith((b"<", b"{")):
        return VideoError(Reason.NOT_VIDEO, "the file is a web page or other text, not a video.")
    if text.startswith(b"version https://git-lfs"):
        return VideoError(Reason.NOT_VIDEO, "the file is a Git LFS pointer. Run git lfs pull.")
    return VideoError(Reason.NOT_VIDEO, f"the file is in no known video format ({error.strerror}).")


def _image_refusal(head: bytes) -> VideoError:
    if head[8:16] == b"WEBPVP8X" and int.from_bytes(head[20:21]) & 2:
        detail = f"PyAV {av.__version__} can't decode an animated WebP. Install PyAV 19.1, or convert the file."
        return VideoError(Reason.UNSUPPORTED, detail)
    return VideoError(Reason.NOT_VIDEO, "the file is a still image, not a video.")


class Source:
    """An open video: its picture stream, its sound stream if that is wanted, and what its header claims."""

    def __init__(self, file: VideoFile, with_sound: bool, audio_track: int | str | None = None) -> None:
        self.file, self.with_sound, self._audio_track = file, with_sound, audio_track if with_sound else None
        with Complaints() as log:
            self.container = open_container(file)
        self.kind = self.container.format.name.split(",")[0]
        self.complained_at_opening = log.of_lost_data(self.kind, with_sound)
        """To learn the streams, FFmpeg reads the first few seconds ahead, and so meets their damage early."""
        if self.kind.endswith("_pipe") or self.kind == "image2":
            raise _image_refusal(file.read(0, 32))
        streams = self.container.streams
        videos = moving_pictures(self.container)
        self.video = choose_video(videos, bool(streams.audio))
        self.may_jump = self.kind in ("mpegts", "mpeg")
        self.soundtrack = choose_soundtrack(soundtracks_of(self.container, self.video), self._audio_track)
        self.audio = self.soundtrack if with_sound else None
        self._read = [self.video, *filter(None, [self.soundtrack if self.may_jump else self.audio])]
        for stream in streams:
            if not any(stream is read for read in self._read):
                stream.discard = Discard.all
        self.has_palette = bool(self.video.codec_context and self.video.codec_context.pix_fmt == "pal8")
        flags = self.container.format.flags
        self.has_no_times = bool(flags & cast(int, Flags.no_timestamps.value))
        # Without the index in an MXF's footer, FFmpeg guesses the times, and seeks by the bit rate.
        lacks_index = self.kind == "mxf" and not 0 < mxf_footer(file) < file.size
        self.stores_presentation_times = not (self.has_no_times or lacks_index or self.kind in _DECODING_TIMES_ONLY)
        self.clock = Clock(Fraction(self.video.time_base or 1), self._zero([*videos, *streams.audio]))
        self.sound_clock = Clock(Fraction((self.audio or self.video).time_base or 1), self.clock.zero)
        self.reorder_depth = self.video.codec_context.reorder_depth if self.video.codec_context else 16
        self.pixel_aspect = Fraction(self.video.sample_aspect_ratio or 1)
        # An MP4's index places each stream exactly. Elsewhere sound may lie this many seconds from its pictures.
        self.streams_apart = 2 if self.kind == "mov" else 30
        self.untouched = True

    def _zero(self, streams: list[av.VideoStream | av.AudioStream]) -> Fraction:
        starts = [
            stream.start_time * Fraction(stream.time_base or 1)
            for stream in streams
            if stream.start_time is not None and not self.has_no_times
        ]
        earliest = min(starts, default=Fraction(0))
        # Times below zero are an encoder's pre-roll, except in MPEG streams, whose clock wraps around.
        return earliest if self.may_jump else max(earliest, Fraction(0))

    def start_of(self, stream: av.VideoStream | av.AudioStream) -> Fraction:
        """Return how long after time zero a stream starts."""
        if stream.start_time is None or self.has_no_times:
            return Fraction(0)
        return max(Fraction(0), stream.start_time * Fraction(stream.time_base or 1) - self.clock.zero)

    def packets(self) -> "Iterator[av.Packet[Any]]":
        """Yield the chosen streams' packets from where the demuxer stands."""
        self.untouched = False
        for packet in self.container.demux(self._read):
            # Past its first end marker, PyAV trips over any stream that has appeared since the file was opened.
            if not packet.size and packet.pts is None and packet.dts is None and packet.pos is None:
                return
            heartbeat.beat()
            yield packet

    def again(self) -> "Source":
        """Return the same file, opened afresh."""
        return Source(self.file, self.with_sound, self._audio_track)

    @property
    def claimed_seconds(self) -> Fraction | None:
        """The length in the header, which may be a lie."""
        duration = self.container.duration
        return Fraction(duration, av.time_base) if duration and duration > 0 else None

    @property
    def claimed_rate(self) -> Fraction | None:
        rates = (self.video.average_rate, self.video.guessed_rate)
        return next((Fraction(rate) for rate in rates if rate and 0 < rate < 1000), None)

    @cached_property
    def mp4_track(self) -> mp4.TrackHeader | None:
        return mp4.find_track(self.file, self.video.id) if self.kind == "mov" else None

    @cached_property
    def margins(self) -> Margins | None:
        """What the container tells players to hide."""
        if self.kind == "matroska":
            number = sum(stream.index < self.video.index for stream in self.container.streams.video)
            return pixel_crop(matroska.video_fields(self.file, number))
        return clean_aperture(self.mp4_track) if self.mp4_track else None

    @property
    def alpha_codec(self) -> str | None:
        """The codec for a WebM whose transparency is a second stream inside the first, which FFmpeg's own ignores."""
        has_alpha = any(name.lower() == "alpha_mode" and value == "1" for name, value in self.video.metadata.items())
        return _ALPHA_CODECS.get(self.video.codec_context.name) if has_alpha and self.video.codec_context else None

    @cached_property
    def can_seek(self) -> bool:
        """Whether packets have the same times after a seek as when read from the start."""
        if self.kind == "mxf":
            return self.stores_presentation_times
        if not self.may_jump:
            return self.kind in _SEEK_WELL and not self.has_palette
        runs_on = (lambda: program_clock_runs_on(self.file)) if self.kind == "mpeg" else self._clock_runs_on
        return self.file.remembered(("clock runs on", self.video.index), runs_on)

    def calls_keyframe(self, first: "av.Packet[Any]", stamp: int) -> bool:
        """Tell whether the container says that the file's first video packet is a keyframe, whatever it holds."""
        if self.kind == "mpeg":
            return starts_program_clock(self.file)
        if self.kind == "mpegts":
            return is_random_access_point(self.file, first.pos or 0)
        entries = self.video.index_entries
        if not len(entries) or not entries[0].is_keyframe:
            return False
        return (
            entries[0].timestamp == stamp if self.kind == "matroska" else 0 <= (first.pos or -1) - entries[0].pos <= 8
        )

    def is_cut_short(self) -> bool:
        """Tell whether the file promises bytes that it does not have."""
        if self.kind == "mov":
            # A fragment that is cut takes the later ones with it, whichever stream the cut falls in.
            indexes = [stream.index_entries for stream in self.container.streams if stream.type in ("video", "audio")]
            lasts = [entries[len(entries) - 1] for entries in indexes if len(entries)]
            if any(last.pos + last.size > self.file.size for last in lasts):
                return True
        return is_cut_short(self.kind, self.file)

    def _clock_runs_on(self) -> bool:
        """Tell whether times rise through the file. In joined recordings they start again."""
        probe, times = self.again(), []
        try:
            if (offsets := probe_offsets(self.file.size)) is None:
                return not has_jump(probe.packets(), self.soundtrack is not None)
            for offset in offsets:
                probe.container.seek(offset, unsupported_byte_offset=True)
                stamped = (p.dts for p in probe.packets() if p.stream is probe.video and p.dts is not None)
                times += [time for time in [next(stamped, None)] if time is not None]
        except av.FFmpegError:
            return False
        return times == sorted(times)
