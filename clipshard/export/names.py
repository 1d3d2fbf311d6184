"""Turns ids and paths, which may hold anything, into names that are safe in a folder and in a tar."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from clipshard.dataset.streaming import Hashes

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
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', text)[:_LONGEST]}~{digest}"


@dataclass(frozen=True)
class Keys:
    """Gives each clip of a split the name that its files begin with."""

    twins: Hashes
    """Of the ids that differ from another only in case, which the disks of macOS and Windows don't tell apart."""
    by_video: bool = False
    """Whether clips are named for their videos' files, and not for their ids."""

    @classmethod
    def of(cls, ids: Iterable[str], video_paths: Iterable[str], prefer_videos: bool) -> "Keys":
        if prefer_videos and _can_name_clips(video_paths):
            return cls(Hashes.of(()), by_video=True)
        return cls(Hashes.of(map(str.lower, ids)).repeated())

    def only(self, ids: Iterable[str]) -> "Keys":
        """Return keys that name these clips alike, and hold nothing of the others."""
        return replace(self, twins=Hashes.of(name for name in map(str.lower, ids) if name in self.twins))

    def key(self, clip_id: str, video_path: str) -> str:
        return _file_name(video_path) if self.by_video else safe_name(clip_id, clip_id.lower() in self.twins)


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
