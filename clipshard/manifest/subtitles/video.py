"""Gives a video's rows their subtitles, from a file beside the video or from its own track."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import Any

from clipshard import storage
from clipshard.errors import VideoError
from clipshard.links import download
from clipshard.links.address import is_link, redact
from clipshard.links.locations import under
from clipshard.manifest.pieces import TimeIndex, span_bounds
from clipshard.manifest.subtitles.cues import BadSubtitles, NoSubtitles, Transcript
from clipshard.notes import Note
from clipshard.records.rows import Row, Subtitle
from clipshard.settings import Settings
from clipshard.settings.manifest import EMBEDDED
from clipshard.storage.encoding import decode_text

_LARGEST_FILE = 50 * 10**6
_Found = tuple[TimeIndex[Subtitle], tuple[Note, ...]]


@dataclass(frozen=True)
class _Parse:
    """A decoder process's task, which yields the subtitles of a text or of a video's track, or why it can't."""

    text: str | None = None
    video: str = ""
    track: str | None = None

    def run(self, _: Settings) -> Iterator[Transcript | BadSubtitles]:
        from clipshard.manifest.subtitles.files import read_subtitle_text
        from clipshard.manifest.subtitles.tracks import read_embedded
        from clipshard.media.containers.file import VideoFile

        try:
            if self.text is not None:
                yield read_subtitle_text(self.text)
            else:
                with closing(VideoFile.open(self.video)) as file:
                    yield read_embedded(file, self.track)
        except BadSubtitles as error:
            yield error


class VideoSubtitles:
    """Reads each file or track once, however many of the video's rows share it."""

    def __init__(self, location: str, version: str | None, settings: Settings, run: Callable[[Any], Iterable[Any]]):
        """`run` has a decoder process do a task."""
        self._location, self._version, self._settings, self._run = location, version, settings, run
        self._read: dict[str, _Found | Exception] = {}

    def added_to(self, row: Row) -> Row:
        """Return the row with the subtitles that touch it, or with a problem.

        Raises VideoError if the subtitles are embedded, and the video itself can't be opened.
        """
        settings = self._settings
        is_embedded = settings.subtitles == EMBEDDED
        if row.problem:
            return row
        if not (is_embedded or row.subtitle_path):
            return _noted(row, Note.NO_SUBTITLES)
        path = self._location if is_embedded else under(row.root)(row.subtitle_path)
        if path not in self._read:
            try:
                self._read[path] = self._from_track() if is_embedded else self._from_file(path)
            except (BadSubtitles, OSError, VideoError) as error:
                self._read[path] = error
        match self._read[path]:
            case (subtitles, notes):
                return _noted(dataclasses.replace(row, subtitles=subtitles.between(row.start_us, row.end_us)), *notes)
            case NoSubtitles() if settings.missing_subtitles == "empty":
                return _noted(row, Note.NO_SUBTITLES)
            case NoSubtitles() as fault:
                cause = f"{fault} To build such videos without any, set missing_subtitles to empty."
            case OSError() as fault:
                cause = f"it can't be read: {fault.strerror}."
            case VideoError() as fault if is_embedded:
                raise fault
            case fault:
                cause = str(fault)
        return dataclasses.replace(row, problem=f"subtitles from {redact(path) if is_link(path) else path}: {cause}")

    def _from_file(self, path: str) -> _Found:
        if is_link(path):
            raise BadSubtitles("they can't be read from a link. Put the files on a disk or in a bucket.")
        encoding = self._settings.encoding
        path = storage.as_stored(path, encoding)
        try:
            size = storage.stat(path).size
        except FileNotFoundError:
            raise NoSubtitles("there is no such file.") from None
        if size > _LARGEST_FILE:
            raise BadSubtitles(f"the file is over {_LARGEST_FILE // 10**6} MB. Check the subtitles setting.")
        try:
            decoded = decode_text(storage.read(path), encoding)
        except UnicodeError as error:
            raise BadSubtitles(f"this is not text: {error}. Save it as UTF-8, or set encoding.") from None
        return self._parsed(_Parse(text=decoded.text), (Note.GUESSED_ENCODING,) if decoded.guess else ())

    def _from_track(self) -> _Found:
        location, settings = self._location, self._settings
        with download.fetch(location, settings, self._version) if is_link(location) else nullcontext(location) as path:
            return self._parsed(_Parse(video=path, track=settings.subtitle_track))

    def _parsed(self, task: _Parse, notes: tuple[Note, ...] = ()) -> _Found:
        (found,) = self._run(task)
        if isinstance(found, BadSubtitles):
            raise found
        notes += found.notes if found.subtitles else (*found.notes, Note.NO_SUBTITLES)
        return TimeIndex(found.subtitles, span_bounds), notes


def _noted(row: Row, *notes: Note) -> Row:
    return dataclasses.replace(row, notes=(*row.notes, *notes))
