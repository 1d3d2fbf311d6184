"""Reads the captions that lie beside a tree's videos, as `a.txt` or `a.mp4.txt` does beside `a.mp4`."""

import posixpath
from collections.abc import Iterable, Mapping

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.storage.encoding import Decoded, decode_text
from clipshard.storage.threads import parallel_map
from clipshard.text import byte_size

_ENDING = ".txt"
_MOST_BYTES = 100_000


def caption_files(videos: Iterable[str], paths: Iterable[str]) -> dict[str, str]:
    """Return the file of each video that has one. The one with the video's whole name goes first."""
    by_stem = {path[: -len(_ENDING)]: path for path in paths if path.lower().endswith(_ENDING)}
    stems = {video: video[:-1] if video.endswith("/") else posixpath.splitext(video)[0] for video in videos}
    return {video: file for video, stem in stems.items() if (file := by_stem.get(video) or by_stem.get(stem))}


def read_captions(top: str, files: Mapping[str, str], encoding: str | None) -> dict[str, Decoded]:
    """Return the text of each video's file. Raise UsageError for one that can't be a caption."""

    def read(file: str) -> Decoded:
        path = storage.join(top, file)
        try:
            if len(data := storage.read(path, 0, _MOST_BYTES + 1)) > _MOST_BYTES:
                raise UsageError(f"{path} has over {byte_size(_MOST_BYTES)}, too much for a caption. Rename it.")
            return decode_text(data, encoding)
        except UnicodeError as error:
            raise UsageError(f"{path} can't be read as a caption: {error}. Save it as UTF-8.") from None
        except OSError as error:
            raise UsageError(f"The caption {path} can't be read: {error.strerror}.") from None

    return dict(zip(files, parallel_map(read, files.values(), top), strict=True))
