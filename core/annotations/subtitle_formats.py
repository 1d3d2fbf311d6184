"""Reads SubRip, WebVTT and embedded subtitles as plain text, all through FFmpeg. No picture is decoded."""

import io
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from clipshard import heartbeat
from clipshard.annotations.subtitles import BadSubtitles, NoSubtitles
from clipshard.links.conceal import conceal
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.languages import language_code
from clipshard.media.containers.source import open_container
from clipshard.rows import MICROSECONDS, Subtitle

_TIMING_LIKE = re.compile(r"^[ \t]*-?\d+:\d(?>.*?[-\u2013\u2014] ?>).*|^(?>.*?-->)(?>.*?\d:\d).*", re.MULTILINE)
_TIMES = {"srt": r"(\d{1,4}):(\d\d?):(\d\d?)[,.](\d{3})", "webvtt": r"(?:(\d{1,4}):)?(\d\d):(\d\d)\.(\d{3})"}


def read_subtitle_text(text: str) -> tuple[Subtitle, ...]:
    """Return the subtitles of an `.srt` or `.vtt` file."""
    kind = "webvtt" if text.lstrip().startswith("WEBVTT") else "srt"
    timings = list(_timings(text, kind))
    if not timings:
        if kind == "srt" and text.strip():
            raise BadSubtitles("this is neither SubRip (.srt) nor WebVTT (.vtt). Convert it to one of them.")
        return ()
    try:
        with av.open(io.BytesIO(text.lstrip().encode()), "r", format=kind) as container:
            found = list(_decoded(container, container.streams.subtitles[0], Fraction(0)))
    except av.FFmpegError as error:
        raise BadSubtitles(f"FFmpeg can't read them ({error.strerror}).") from None
    # FFmpeg stops without a word at text that belongs to no WebVTT cue.
    starts = {subtitle.start_us for subtitle in found}
    if kind == "webvtt" and (lost := next((offset for offset, start, _ in timings if start not in starts), None)):
        raise BadSubtitles(f"{_line(text, lost)}: this cue can't be reached. Check the empty lines above it.")
    # It also lets a subtitle that ends before it starts run on to the next one.
    forward = {(start, end) for _, start, end in timings if start < end}
    backward = {start: end for _, start, end in timings if end <= start}
    return tuple(
        Subtitle(start_us=each.start_us, end_us=backward[each.start_us], text=each.text)
        if each.start_us in backward and (each.start_us, each.end_us) not in forward
        else each
        for each in found
        if each.text
    )


def _timings(text: str, kind: str) -> Iterator[tuple[int, int, int]]:
    """Yield the offset, start and end of each line of times. FFmpeg would take a faulty one for spoken text."""
    pattern = re.compile(rf"[ \t]*{_TIMES[kind]}[ \t]*-->[ \t]*{_TIMES[kind]}(\s.*)?", re.ASCII)
    for line in _TIMING_LIKE.finditer(text):
        if not (match := pattern.fullmatch(line[0])):
            example = "00:01:02,500 --> 00:01:04,000".replace(",", "," if kind == "srt" else ".")
            raise BadSubtitles(f"{_line(text, line.start())}: write the times as {example}.")
        parts = [int(part or 0) for part in match.groups()[:8]]
        start, end = (((h * 60 + m) * 60 + s) * MICROSECONDS + ms * 1000 for h, m, s, ms in (parts[:4], parts[4:]))
        yield line.start(), start, end


def _line(text: str, offset: int) -> str:
    number = text.count("\n", 0, offset) + 1
    return f"line {number}"


def read_embedded(file: VideoFile, track: str | None) -> tuple[Subtitle, ...]:
    """Return the subtitles of a track, which is named by its number or its language, on the clock that clips use."""
    try:
        with open_container(file) as container:
            streams: list[Any] = [*container.streams.video, *container.streams.audio]
            starts = [stream.start_time * stream.time_base for stream in streams if stream.start_time is not None]
            zero = max(min(starts, default=Fraction(0)), Fraction(0))
            stream = _chosen(list(container.streams.subtitles), track)
            return tuple(subtitle for subtitle in _decoded(container, stream, zero) if subtitle.text)
    except av.FFmpegError as error:
        raise BadSubtitles(f"FFmpeg can't read the track ({error.strerror}).") from None


def _chosen(streams: list[Any], track: str | None) -> Any:
    if not streams:
        raise NoSubtitles("the video has no subtitle track.")
    languages = [stream.language or "und" for stream in streams]
    if track:
        streams = [
            stream
            for place, stream in enumerate(streams)
            if track == str(place) or language_code(track) == language_code(languages[place])
        ]
        if not streams:
            raise NoSubtitles(f"the video has no subtitle track {track!r}. Its tracks are {', '.join(languages)}.")
    readable = [stream for stream in streams if stream.codec_context and stream.codec_context.codec.text_sub]
    if not readable:
        raise BadSubtitles("the track holds pictures of text, or can't be decoded. Supply .srt or .vtt files.")
    return max(readable, key=lambda stream: bool(stream.disposition & av.stream.Disposition.default))


def _decoded(container: Any, stream: Any, zero: Fraction) -> Iterator[Subtitle]:
    for packet in container.demux(stream):
        heartbeat.beat()
        if packet.pts is None:
            continue
        start = packet.pts * packet.time_base - zero
        end = start + (packet.duration or 0) * packet.time_base
        pieces = [piece.dialogue.decode(errors="replace") for piece in packet.decode()] if packet.size else []
        # FFmpeg puts a word joiner after a backslash, to keep it from starting a command.
        text = "\n".join(pieces).replace("\\\u2060", "\\").strip()
        yield Subtitle(start_us=round(start * MICROSECONDS), end_us=round(end * MICROSECONDS), text=conceal(text))
