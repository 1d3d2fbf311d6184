"""Turns ids and paths, which may hold anything, into names that are safe in a folder and in a tar."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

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

    twins: frozenset[str] = frozenset()
    """The ids that differ from another only in case, which the disks of macOS and Windows don't tell apart."""
    by_video: bool = False
    """Whether clips are named for their videos' files, and not for their ids."""

    @classmethod
    def of(cls, ids: Sequence[str], video_paths: Sequence[str], prefer_videos: bool) -> "Keys":
        if prefer_videos:
            names = [_file_name(path) for path in video_paths]
            are_plain = all(_PLAIN_FILE.fullmatch(name) and len(name.encode()) <= _LONGEST_FILE for name in names)
            if are_plain and len({name.casefold() for name in names}) == len(names):
                return cls(by_video=True)
        counts = Counter(clip_id.lower() for clip_id in ids)
        return cls(frozenset(clip_id for clip_id in ids if counts[clip_id.lower()] > 1))

    def key(self, clip_id: str, video_path: str) -> str:
        return _file_name(video_path) if self.by_video else safe_name(clip_id, clip_id in self.twins)


def _file_name(video_path: str) -> str:
    return video_path.rstrip("/").rpartition("/")[2]
