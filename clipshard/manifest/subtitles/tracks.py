"""Reads the subtitles that a video holds. No picture is decoded."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.stream import Disposition

from clipshard import heartbeat
from clipshard.manifest.subtitles.cues import BadSubtitles, Cue, NoSubtitles, Transcript, spoken
from clipshard.manifest.subtitles.markup import ass_runs, subrip_runs, webvtt_runs
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.languages import language_code
from clipshard.media.containers.source import open_container
from clipshard.media.units import MICROSECONDS

_OWN_MARKUP = {
    **dict.fromkeys(("srt", "subrip", "text", "mov_text"), subrip_runs),
    **dict.fromkeys(("ass", "ssa"), lambda event: ass_runs(_ass_text(event))),
    "webvtt": webvtt_runs,
}
"""FFmpeg's decoders turn these into ASS, after which a speaker's braces can't be told from styling."""
_PARTIAL = re.compile(r"(?<!non-)(?<!not )\b(forced|signs)\b", re.IGNORECASE)


def read_embedded(file: VideoFile, track: str | None) -> Transcript:
    """Return the subtitles of a track, which is named by its number or its language, on the clock that clips use."""
    try:
        with open_container(file) as container:
            streams: list[Any] = [*container.streams.video, *container.streams.audio]
            starts = [stream.start_time * stream.time_base for stream in streams if stream.start_time is not None]
            zero = max(min(starts, default=Fraction(0)), Fraction(0))
            stream = _chosen(list(container.streams.subtitles), track)
            return Transcript(spoken(_cues(container, stream, zero)))
    except av.FFmpegError as error:
        raise BadSubtitles(f"FFmpeg can't read the track ({error.strerror}).") from None
    except UnicodeError:
        raise BadSubtitles("the track is not UTF-8. Copy it into a file, and set subtitles and encoding.") from None


def _chosen(streams: list[Any], track: str | None) -> Any:
    """Return the default track, or the full one of its language if it has only signs and foreign speech."""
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
    usual = max(readable, key=lambda stream: bool(stream.disposition & Disposition.default))
    return max(readable, key=lambda stream: (_is_full(stream), stream.language == usual.language, stream is usual))


def _is_full(stream: Any) -> bool:
    names = " ".join(stream.metadata.get(key, "") for key in ("title", "name", "handler_name"))
    is_named_partial = _PARTIAL.search(names) and not re.search(r"full|dialog", names, re.IGNORECASE)
    return not (stream.disposition & Disposition.forced or is_named_partial)


def _cues(container: Any, stream: Any, zero: Fraction) -> Iterator[Cue]:
    codec = stream.codec_context.codec.name
    for packet in container.demux(stream):
        heartbeat.beat()
        if packet.pts is None or not packet.size:
            continue
        if codec in _OWN_MARKUP:
            data = bytes(packet)
            runs = _OWN_MARKUP[codec](
                (data[2 : 2 + int.from_bytes(data[:2])] if codec == "mov_text" else data).decode()
            )
        else:
            runs = ass_runs("\n".join(_ass_text(piece.ass.decode(errors="replace")) for piece in packet.decode()))
        start = packet.pts * packet.time_base - zero
        end = start + (packet.duration or 0) * packet.time_base
        yield Cue(round(start * MICROSECONDS), round(end * MICROSECONDS), runs)


def _ass_text(event: str) -> str:
    """In a container, eight fields come before the text."""
    return event.split(",", 8)[-1]
