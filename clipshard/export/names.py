"""Turns ids and paths, which may hold anything, into names that are safe in a folder and in a tar."""

import hashlib
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from clipshard.dataset.streaming import Hashes
from clipshard.storage.extensions import MEDIA_EXTENSIONS

_LONGEST = 80
_PLAIN_KEY = re.compile(rf"[A-Za-z0-9_-]{{1,{_LONGEST}}}")
_PLAIN_FILE = re.compile(r"[^\x00-\x1f\x7f./\\][^\x00-\x1f\x7f/\\]*")
_LONGEST_FILE = 150
"""In bytes. File systems allow 255, and a feature's name follows."""


def safe_name(text: str, force_hash: bool = False) -> str:
    """Return a plain name as it is. Any other loses its odd characters, and gets a hash that keeps it apart.

    A dot counts as odd, because WebDataset takes a member's key to end at the first one.
    """
    if _PLAIN_KEY.fullmatch(text) and not force_hash:
        return text
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', text)[:_LONGEST]}~{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


Named = tuple[str, str, int]
"""A clip's id, its video's path and its start in microseconds."""


@dataclass(frozen=True)
class Keys:
    """Gives each clip of a split the name that its files begin with."""

    style: Literal["id", "source", "video"]
    """Clips are named for their ids, for their videos and times, or just as their videos' files are."""
    twins: Hashes
    """Of the names that differ from another at most in case, which the disks of macOS and Windows don't tell apart."""

    @classmethod
    def of(cls, clips: Callable[[], Iterable[Named]], by_source: bool, prefer_videos: bool) -> "Keys":
        if prefer_videos and not by_source and _can_name_clips(path for _, path, _ in clips()):
            return cls("video", Hashes.of(()))
        keys = cls("source" if by_source else "id", Hashes.of(()))
        return replace(keys, twins=Hashes.of(keys._folded(*clip) for clip in clips()).repeated())

    def only(self, clips: Iterable[Named]) -> "Keys":
        """Return keys that name these clips alike, and hold nothing of the others."""
        names = (self._folded(*clip) for clip in clips)
        return replace(self, twins=Hashes.of(name for name in names if name in self.twins))

    def _folded(self, clip_id: str, video_path: str, start_us: int) -> str:
        return _source_name(video_path, start_us).casefold() if self.style == "source" else clip_id.lower()

    def key(self, clip_id: str, video_path: str, start_us: int) -> str:
        if self.style == "video":
            return _file_name(video_path)
        is_twin = self._folded(clip_id, video_path, start_us) in self.twins
        if self.style == "source":
            return _source_name(video_path, start_us) + f"~{_digest(clip_id)}" * is_twin
        return safe_name(clip_id, is_twin)


def _source_name(video_path: str, start_us: int) -> str:
    """Return a name such as `holiday_00h01m12s480`, by which a video's clips sort in their order."""
    stem, extension = posixpath.splitext(name := unicodedata.normalize("NFC", _file_name(video_path)))
    words = re.sub(r"[^\w-]+", "_", stem if extension.lower() in MEDIA_EXTENSIONS else name).strip("_-")
    seconds, milliseconds = divmod(start_us // 1000, 1000)
    time = f"{seconds // 3600:02d}h{seconds // 60 % 60:02d}m{seconds % 60:02d}s{milliseconds:03d}"
    return f"{words.encode()[:_LONGEST].decode(errors='ignore') or 'clip'}_{time}"


def _can_name_clips(video_paths: Iterable[str]) -> bool:
    """Tell whether the videos' names are all plain, and differ in more than case."""
    are_plain = True

    def names() -> Iterator[str]:
        nonlocal are_plain
        for name in map(_file_name, video_paths):
            if not (are_plain := bool(_PLAIN_FILE.fullmatch(name)) and len(name.encode()) <= _LONGEST_FILE):
                return
            yield name.casefold()

    hashes = Hashes.of(names())
    return are_plain and hashes.num_distinct() == len(hashes)


def _file_name(video_path: str) -> str:
    return video_path.rstrip("/").rpartition("/")[2]
