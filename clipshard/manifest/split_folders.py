"""Finds the folders of a tree that are splits, such as `train/` and `val/`, and so are no classes."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence

from clipshard import storage
from clipshard.manifest.split_names import is_filler, kind_of_folder


def own_split(folder: str) -> str | None:
    """Return the split that a folder is named for, as `data/val` and `data/val/videos` are."""
    whole = folder if storage.scheme(folder) else os.path.abspath(folder)
    parent, name = whole.rstrip("/").split("/")[-2:] if whole.strip("/") else ("", "")
    if is_filler(name) and parent.isalpha():
        name = parent
    return name if kind_of_folder(name) else None


def by_split(paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each split's paths with their labels, those for training first. A tree with no splits gives nothing.

    The splits may be above the classes or below them. A path that is in none of their folders is left out.
    """
    folders = {path: posixpath.dirname(path).split("/") for path in paths if "/" in path}
    depths = range(max(map(len, folders.values()), default=0))
    if (depth := next((each for each in depths if _are_splits(list(folders.values()), each)), None)) is None:
        return {}
    inside = {path: names for path, names in folders.items() if len(names) > depth}
    shared = next((level for level in range(depth) if len({names[level] for names in inside.values()}) > 1), depth)
    splits: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path, names in inside.items():
        splits[names[depth]][path] = next(iter(names[shared:depth] + names[depth + 1 :]), "")
    return dict(sorted(splits.items(), key=lambda item: (kind_of_folder(item[0]) != "train", item[0])))


def _are_splits(folders: Sequence[Sequence[str]], depth: int) -> bool:
    """`train` beside `bus` and `car` is a class. Beside `val`, or with nothing beside it, it is a split."""
    kinds = {name: kind_of_folder(name) for name in {names[depth] for names in folders if len(names) > depth}}
    named = [kind for kind in kinds.values() if kind]
    hold_classes = depth == 0 and any(len(names) > 1 and kinds[names[0]] for names in folders)
    if len(set(named)) > 1:
        return hold_classes or 2 * len(named) >= len(kinds)
    is_alone = len(kinds) == 1 and len({tuple(names[:depth]) for names in folders}) == 1
    return len(named) == len(kinds) and (hold_classes or is_alone)
