"""Finds the samples in a WAV, RF64, Wave64, AIFF, CAF or AU file, whose header may not tell the truth about them.

A program that streams can't know the size that the header asks for, taggers put ID3 tags at either end, and `cat` joins
whole files. FFmpeg refuses some of those, and reads only a part of others. So it is shown the file as it should be:
one header, with the true size, and then all of the samples.
"""

import re
from dataclasses import dataclass

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import Piece, VideoFile
from clipshard.media.containers.sound_headers import Header, is_placeholder, read_header
from clipshard.media.containers.tags import TAG, after_tag, after_tags, before_last_tag

_NOTES = rb"LIST....(?:INFO|adtl)|id3 ....ID3|ID3 ....ID3"
_NO_PADDING = {filler: re.compile(b"[^%s]" % filler) for filler in (b"\0", b"\xff", b" ", b"\x1a")}
_TEXT = re.compile(rb"(<|LYRICSBEGIN)[\t\n\r -~]*")
_STRAY_BYTES = 256
"""So many unknown bytes after the samples may be left out, as they would last a few milliseconds."""


@dataclass(frozen=True)
class SoundLayout:
    pieces: list[Piece]
    """What to show to FFmpeg."""
    is_cut: bool = False
    unread: str = ""
    """Why the sound may go on past these pieces, if it may."""


def sound_layout(file: VideoFile) -> SoundLayout | None:
    """Return None for a file of another kind, and for one whose header leads to no samples."""
    return file.remembered("sound layout", lambda: _layout(file))


def _layout(file: VideoFile) -> SoundLayout | None:
    if (first := read_header(file, after_tags(file, 0))) is None:
        return None
    header, runs, unread = first, list[range](), ""
    while True:
        heartbeat.beat()
        end = _end_of_samples(file, header)
        runs.append(range(header.samples, min(end, file.size)))
        rest = _after_notes(file, header, end)
        if (following := read_header(file, rest)) is None:
            if before_last_tag(file) - rest > _STRAY_BYTES and not _TEXT.fullmatch(file.read(rest, _STRAY_BYTES)):
                unread = (
                    f"{file.size - rest:,} more bytes follow, which are neither a tag nor padding. If they are sound, "
                    "the header's size is too small. Mend that (for a WAV: ffmpeg -ignore_length 1 -i OLD NEW)."
                )
            break
        if following.samples == file.size and following.stated_end - file.size == sum(map(len, runs)):
            break  # On a pipe, libsndfile writes the true header last.
        if not first.block or (following.kind, following.description) != (first.kind, first.description):
            unread = "another file is joined to it, in another format. Convert the parts to one, and join them again."
            break
        header = following
    if len(runs) == 1 and first.start == 0 and end == first.stated_end <= file.size:
        return SoundLayout([range(end if unread or end == first.stated_file_end else file.size)], unread=unread)
    runs = [run[: len(run) - len(run) % (first.block or 1)] for run in runs]
    if (size := sum(map(len, runs))) > first.kind.most_bytes:
        raise VideoError(Reason.UNSUPPORTED, "the file has more samples than its format can count. Convert it to FLAC.")
    return SoundLayout([*first.pieces(size), *runs], end > file.size + 1, unread)


def _end_of_samples(file: VideoFile, header: Header) -> int:
    """Return where a header's samples end, which is past the file's end if that is cut."""
    end, size = header.stated_end, header.stated_end - header.samples
    if end == file.size or header.has_note_at(file, end):
        return end
    # Some writers give the whole file's size in place of the samples'.
    is_overstated = end > file.size and file.size in (header.stated_file_end, header.start + size)
    if size > 0 and not is_placeholder(size) and not is_overstated:
        return end
    following = re.compile(b"|".join([header.kind.start.pattern, _NOTES, TAG.pattern]), re.DOTALL)
    return min(file.find(following, header.samples), before_last_tag(file))


def _after_notes(file: VideoFile, header: Header, at: int) -> int:
    """Return where the chunks, tags and padding end that follow a header's samples."""
    # Sizes among the notes are often a little off, so the first chunk vouches for all that the file's size includes.
    if header.has_note_at(file, at) and header.stated_file_end <= file.size:
        at = max(at, header.stated_file_end)
    while at < file.size and read_header(file, at) is None:
        heartbeat.beat()
        if (end := after_tag(file, at)) > at:
            at = end
        elif (chunk := header.kind.note(file, at)) and chunk.end <= file.size:
            at = chunk.end
        elif chunk and chunk.end <= header.stated_file_end and not is_placeholder(header.stated_file_end):
            return file.size  # The cut is in the notes.
        elif pattern := _NO_PADDING.get(file.read(at, 1)):
            at = file.find(pattern, at)
        else:
            break
    return at
