"""Counts the videos of a split, and those that it shares with another. A video is a source and its version."""

import posixpath
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from clipshard.dataset.split import Split
from clipshard.dataset.streaming import Hashes

_COLUMNS = ("source", "source_version")


def _files(table: Any) -> Any:
    return pc.binary_join_element_wise(table["source"], table["source_version"], "\n")


def _whole_paths(split: Split, table: Any) -> Any:
    source, root = table["source"], split.description.settings["video_root_path"] or ""
    is_whole = pc.match_substring_regex(source, "^(/|[A-Za-z][A-Za-z0-9+.-]+://)")
    base = posixpath.normpath(root).encode(errors="replace").decode()
    return pc.if_else(is_whole, source, pc.binary_join_element_wise(base, source, "/"))


def count_videos(split: Split) -> int:
    return Hashes.of(file for table in split.tables(_COLUMNS) for file in _files(table).to_pylist()).num_distinct()


def shared_videos(one: Split, other: Split, most: int) -> tuple[int, list[str]]:
    """Return how many videos of one split the other has too, and the first few. The other should be the smaller."""

    def names(split: Split, table: Any) -> tuple[list[str], list[str]]:
        # Two roots can each have their own 0001.mp4, and one folder can be reached by two paths.
        return _whole_paths(split, table).to_pylist(), _files(table).to_pylist()

    theirs = Hashes.of(name for table in other.tables(_COLUMNS) for kind in names(other, table) for name in kind)
    examples: dict[str, str] = {}

    def shared() -> Iterator[str]:
        for table in one.tables(_COLUMNS):
            same_path, same_file = map(theirs.has_each, names(one, table))
            rows = table.filter(same_path | same_file)
            files = _files(rows).to_pylist()
            if len(examples) < most:
                examples.update(zip(files, rows["source"].to_pylist(), strict=True))
            yield from files

    return Hashes.of(shared()).num_distinct(), list(islice(examples.values(), most))
