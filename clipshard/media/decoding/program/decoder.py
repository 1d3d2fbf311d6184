"""The `Decoder` behind `decoder: ffmpeg`.

The program ends a cut file without a word, so the file's structure is read here, as for the built-in decoder. The
program then decodes each stretch twice: once to list what frames the filter chain gives, once to hand them over.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import IO, cast

import av

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.demux import Packet, seek_times
from clipshard.media.containers.extent import extent
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.scan import PRE_ROLL, PacketScan, scan
from clipshard.media.containers.source import ANY_TAGS, Source
from clipshard.media.containers.truncation import size_without_padding
from clipshard.media.decoding.builtin import end_of, header_of
from clipshard.media.decoding.interface import DecodePass, Untrusted
from clipshard.media.decoding.program.command import Input, error_lines, failure, running
from clipshard.media.decoding.program.listing import Listed, list_frames
from clipshard.media.picture.filters import filtered
from clipshard.media.picture.geometry import check_frame_size
from clipshard.media.sampling import Span
from clipshard.media.sound.level import within_full_scale
from clipshard.media.sound.mixing import TimedFrame
from clipshard.media.sound.placing import GAP
from clipshard.media.sound.soundtrack import Soundtrack
from clipshard.media.timeline import SLACK, Clock, Flaw, Timeline
from clipshard.settings import Settings

_NANOSECONDS = Clock(Fraction(1, 10**9), Fraction(0))
_HEAD_START = 10
"""Seconds added to the sound's times on their way through the pipe, which can't carry any below zero."""


class ProgramDecoder:
    def __init__(self, file: VideoFile, settings: Settings) -> None:
        self._source, self._filter = Source(file, settings.decode_audio, settings.audio_track), settings.video_filter
        self.header = header_of(self._source)
        check_frame_size(self.header.width, self.header.height, settings)
        self._resources = ExitStack()
        # The program would take the padding after a GIF for a damaged frame.
        size = size_without_padding(file) if self._source.kind == "gif" else file.size
        self._path = self._resources.enter_context(file.on_disk(size))

    def end(self) -> Fraction:
        return end_of(self._source)

    def passes(self, span: Span, fastest_only: bool = False) -> Iterator[DecodePass]:
        if fastest_only and self._filter:
            return  # A filter may remember earlier frames, so each clip gets a run of its own.
        source = self._source
        packets = scan(source, span)
        end, flaws = extent(packets)
        # Times that rise in decoding order, from a codec that reorders, are on the wrong packets.
        misplaced = source.reorder_depth and list(packets.stamps) == sorted(packets.stamps)
        trusted = source.stores_presentation_times and source.can_seek and not misplaced
        shift = -source.clock.zero
        if not trusted:  # The program's own guesses are right from frame to frame, and may be off as a whole.
            first = list_frames(Input(self._path, source.kind, source.video.index, None, False), "null", Fraction(-1))
            shift = source.start_of(source.video) - (first[0].time if first else 0)
        chain = f"setpts=PTS+round({float(shift):.9f}/TB),{_crop(source)}{self._filter or 'null'}"
        # The program can't be handed a set-up from earlier in the file, so it must decode its way there.
        may_seek = trusted and not packets.setup.is_needed
        for time in seek_times(source, min(span.start, end or span.start)) if may_seek else [None]:
            seek = None if time is None else time + source.clock.zero
            video = Input(
                self._path, source.kind, source.video.index, seek, keeps_times=trusted, codec=source.alpha_codec
            )
            starts_at_keyframe = not source.may_jump and (time is not None or packets.file_starts_at_keyframe)
            frames = list_frames(video, chain, None if span.end is None else span.end + SLACK, starts_at_keyframe)
            if frames and (time is None or (frames[0].time <= span.start and frames[0].is_key)):
                if fastest_only and len({frame.size for frame in frames}) > 1:
                    return  # A pipe carries one size, and each clip needs its own first frame's.
                # An empty packet means "the same frame again", and some builds log it as an error.
                logged = [] if packets.has_empty_packets else _flaws(frames, source.reorder_depth)
                yield _ProgramPass(packets, video, chain, frames, end, [*flaws, *logged])
                return
        raise flaws[0].error() if flaws else VideoError(Reason.DAMAGED, "the ffmpeg program gives no frame.")

    def close(self) -> None:
        self._resources.close()


def _crop(source: Source) -> str:
    """Return the filter that hides the margins of an upright frame, unless a newer ffmpeg has hidden them itself."""
    if source.margins is None:
        return ""
    margins = source.margins.upright(*source.mp4_track.matrix) if source.mp4_track else source.margins
    return f"crop={margins.crop_arguments()},"


def _flaws(frames: list[Listed], reorder_depth: int) -> Iterator[Flaw]:
    for number, frame in enumerate(frames):
        if frame.follows_damage:
            # The log tells of damage when its packet is decoded, some frames before it is shown.
            later = (other.time for other in frames[number + reorder_depth + 1 :] if other.is_key)
            yield Flaw(frame.time if number else Fraction(0), next(later, None), Reason.DAMAGED)
        if frame.time < frames[max(0, number - 17)].time:
            yield Flaw(frame.time, None, Reason.DAMAGED)


class _ProgramPass:
    def __init__(
        self,
        packets: PacketScan,
        video: Input,
        chain: str,
        frames: list[Listed],
        end: Fraction | None,
        flaws: list[Flaw],
    ) -> None:
        self._source, self._video, self._chain, self._listed = packets.source, video, chain, frames
        self._soundtrack = Soundtrack(packets)
        stamps = sorted(round(frame.time / _NANOSECONDS.tick) for frame in frames)
        self.timeline = Timeline(_NANOSECONDS, stamps, end, flaws)

    def pixel_aspect(self, frame: av.VideoFrame) -> Fraction:
        return self._listed[frame.pts or 0].pixel_aspect

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        if not wanted:
            return
        size = self._listed[wanted[0]].size
        resize = f",scale={size}" if any(frame.size != size for frame in self._listed) else ""
        options = {"vf": self._chain + resize, "bsf:v": "setts=ts=N", "fps_mode": "passthrough"}
        with _piped(self._video.command(vcodec="rawvideo", f="nut", **options)) as (packets, _):
            numbered = enumerate(packets)
            for number in wanted:
                packet = next((packet for place, packet in numbered if place == number), None)
                if packet is None:
                    raise Untrusted
                frame = _tagged(packet.decode()[0], self._listed[number])
                frame.pts = number
                yield frame

    def sound(self, start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        if (stream := self._source.audio) is None:
            return iter(())
        return within_full_scale(self._sound(stream, start, end), self._source.file, stream)

    def _sound(self, stream: av.AudioStream, start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        source = self._source
        layouts = self._checked_layouts(start, end)
        early, zero = start - PRE_ROLL - source.streams_apart, source.clock.zero
        seek = early + zero if early > 0 and source.can_seek else None
        audio = Input(self._video.path, source.kind, stream.index, seek, keeps_times=source.can_seek)
        base, shift = ("PTS", -zero) if source.can_seek else ("PTS-STARTPTS", source.start_of(stream))
        command = audio.command(
            af=f"asetpts={base}+round({float(shift + _HEAD_START):.9f}/TB)", acodec="pcm_f32le", f="nut"
        )
        with _piped(command) as (packets, log):
            due = None
            for packet in packets:
                time = float((packet.pts or 0) * packet.time_base) - _HEAD_START
                if time > end + PRE_ROLL:
                    return
                if due is None:  # The pipe does not carry the channels' places.
                    codec = cast(av.AudioCodecContext, packet.stream.codec_context)
                    codec.layout = layouts.get(codec.layout.nb_channels, codec.layout)
                # Ogg's empty packets are logged as errors, and its real damage shows in its checksums.
                is_gap = due is not None and abs(time - due) > GAP and start < time < end and source.kind != "ogg"
                if is_gap and error_lines(_read(log)):
                    raise VideoError(Reason.DAMAGED, f"the sound is damaged at {time:.2f} s.")
                for frame in cast(list[av.AudioFrame], packet.decode()):
                    yield time, frame
                    due = time = time + frame.samples / frame.sample_rate

    def _checked_layouts(self, start: Fraction, end: Fraction) -> dict[int, av.AudioLayout]:
        """Return the sound's layouts, by their numbers of channels.

        The program hides much damage, and does not say where the rest is. The built-in codec does both.
        """
        try:
            return {frame.layout.nb_channels: frame.layout for _, frame in self._soundtrack.sound(start, end)}
        except VideoError as error:
            if error.reason is not Reason.UNSUPPORTED:
                raise
            return {}


def _read(log: IO[bytes]) -> str:
    return os.pread(log.fileno(), 2**20, 0).decode(errors="replace")


@contextmanager
def _piped(command: list[str]) -> Iterator[tuple[Iterator[Packet], IO[bytes]]]:
    """Yield the packets that ffmpeg writes, and its log."""
    with tempfile.TemporaryFile() as log, running(command, subprocess.PIPE, log) as process:

        def packets() -> Iterator[Packet]:
            assert process.stdout
            if process.stdout.peek(1):  # type: ignore[attr-defined]
                with av.open(process.stdout, "r", format="nut", buffer_size=2**20, **ANY_TAGS) as pipe:
                    for packet in pipe.demux():
                        heartbeat.beat()
                        if packet.size:
                            yield packet
            if status := process.wait():
                raise failure(status, _read(log))

        yield packets(), log


def _tagged(frame: av.VideoFrame, listed: Listed) -> av.VideoFrame:
    """Give a raw frame back what the pipe does not carry."""
    levels, matrix, primaries, transfer = listed.colours
    field = {"T": "tff", "B": "bff"}.get(listed.scan, "prog")
    tags = {"range": levels, "colorspace": matrix, "color_primaries": primaries, "color_trc": transfer}
    known = [f"{name}={value}" for name, value in tags.items() if value not in ("unknown", "reserved")]
    return filtered(frame, ("setparams", ":".join([f"field_mode={field}", *known])))
