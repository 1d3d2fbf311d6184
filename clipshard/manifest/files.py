"""Finds the files that `csv_path` names, and the name of the split that they make."""

import os
import posixpath
import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from clipshard import storage
from clipshard.errors import BuildError, UsageError
from clipshard.links.locations import is_relative, under
from clipshard.manifest.paths import conceal
from clipshard.manifest.split_names import kind_of, kind_of_folder
from clipshard.manifest.text_file import opening
from clipshard.settings import Settings
from clipshard.storage.own_folders import META, WORK
from clipshard.storage.threads import parallel_map
from clipshard.text import counted, printable

CsvPath = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_MAGIC = re.compile(r"[*?[]")
_CLIMB = re.compile(r"((?:\.\./)+)(?!.*\.\./)(.*?)([^/]*/?)", re.DOTALL)
_DATASETS_OWN = (f"{META}/", f"{WORK}/")


@dataclass(frozen=True)
class ListFile:
    path: str
    name: str
    """As messages show it."""
    size: int
    version: str
    folder: str
    """What goes before its relative paths, so that they start from `home`. The first list has none."""
    home: str

    def placer(self) -> Callable[[str], str]:
        """Return the function that gives a listed path as seen from `home`, which is one path whatever list has it."""
        if not self.folder:
            return str
        below = under(self.folder)
        # On a disk, `..` leads to the parent of a link's target.
        resolve: Callable[[str], str] = posixpath.normpath if storage.scheme(self.home) else cache(os.path.realpath)
        base = resolve(posixpath.join("/", self.home))

        def placed(path: str) -> str:
            if not (climb := _CLIMB.fullmatch(path)) or not is_relative(self.folder):
                return below(path)
            up, down, name = climb.groups()
            way = posixpath.relpath(f"{resolve(posixpath.join(base, self.folder, up))}/{down}", base)
            return name if way == "." else f"{way}/{name}"

        return placed

    def check_unchanged(self) -> None:
        if not storage.exists(self.path) or storage.stat(self.path).version != self.version:
            raise changed(self.name)


def changed(name: str) -> BuildError:
    return BuildError(f"{name} changed after the build had checked it. Run the same command again.")


def given_paths(csv_path: str | Sequence[str] | None) -> Sequence[str]:
    return [csv_path] if isinstance(csv_path, str) else csv_path or ()


def shown(csv_path: str | Sequence[str] | None) -> str:
    first, *others = given_paths(csv_path)
    return printable(conceal(first)) + (f" and {counted(len(others), 'other list')}" if others else "")


def absolute(csv_path: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return storage.absolute(csv_path) if isinstance(csv_path, str) else tuple(map(storage.absolute, csv_path))


def _is_pattern(path: str) -> bool:
    return bool(_MAGIC.search(path)) and not storage.exists(path)


def _fixed_folder(path: str) -> str:
    """Return the folder that all of a path's matches lie under."""
    folder = storage.parent(path := storage.absolute(path))
    while _is_pattern(path) and _MAGIC.search(folder) and not storage.names(folder):
        folder = storage.parent(folder)
    return folder


def home(csv_path: str | Sequence[str] | None) -> str:
    """Return the folder of the first list, or of the first pattern. Further lists then change no video's path."""
    return _fixed_folder(given_paths(csv_path)[0])


def _matches(folder: str, parts: Sequence[str]) -> Iterator[str]:
    part, *rest = parts
    names = [name for name in storage.names(folder) if part.startswith(".") or not name.startswith(".")]
    names = [name for name in names if name not in _DATASETS_OWN or name == f"{part}/"]
    if part == "**":
        yield from _matches(folder, rest or ["*"])
    for name in names:
        inside = storage.join(folder, name.removesuffix("/"))
        if part == "**":
            yield from _matches(inside, parts) if name.endswith("/") else ()
        elif name.endswith("/") == bool(rest) and (
            name.removesuffix("/") == part or fnmatchcase(name.removesuffix("/"), part)
        ):
            yield from _matches(inside, rest) if rest else [inside]


def _expanded(given: str) -> list[str]:
    if not _is_pattern(given):
        return [given]
    folder = _fixed_folder(given)
    if found := sorted(_matches(folder, storage.absolute(given)[len(folder) :].strip("/").split("/"))):
        return found
    raise UsageError(f"{shown(given)}: there is no such file, and none matches it as a pattern. Check --csv_path.")


def list_files(settings: Settings) -> list[ListFile]:
    """Return the lists in the order in which their rows are counted."""
    if not settings.csv_path:
        raise UsageError("There is no manifest to read. Pass --csv_path.")
    paths, first = (
        [path for given in given_paths(settings.csv_path) for path in _expanded(given)],
        home(settings.csv_path),
    )
    if twice := [path for path, count in Counter(map(_real, paths)).items() if count > 1]:
        raise UsageError(f"--csv_path names {shown(twice[0])} twice, which would repeat its rows.")

    def found(path: str) -> ListFile:
        with opening(path, "--csv_path"):
            size, version = storage.stat(path)
        folder = "" if settings.video_root_path else _way(first, storage.parent(storage.absolute(path)))
        return ListFile(path, shown(path), size, version, folder, first)

    return list(parallel_map(found, paths, paths[0]))


def _real(path: str) -> str:
    return path if storage.scheme(path) else os.path.realpath(path)


def _way(start: str, folder: str) -> str:
    if folder == start or (folder.startswith(storage.join(start, "")) and "/.." not in folder[len(start) :]):
        return folder[len(start) :].strip("/")
    if storage.scheme(start) or storage.scheme(folder):
        return folder
    return "" if (way := os.path.relpath(_real(folder), _real(start))) == "." else way


def split_stem(csv_path: str | Sequence[str] | None, files: Sequence[ListFile]) -> str:
    """Return what the lists' names have in common, such as `train` of `train-*.csv`. It may be nothing."""

    def stem(path: str) -> str:
        return posixpath.splitext(posixpath.basename(path))[0]

    given = given_paths(csv_path)
    starts = [_MAGIC.split(stem(path))[0] if _is_pattern(path) else stem(path) for path in given]
    common = os.path.commonprefix(starts)  # noqa: RUF071 - these are names
    if all(stem(path) == common for path in given):
        return common
    # Numbers that stand alone count the lists. One that ends a word, as in `ucf101`, stays unless it differs.
    differs = any(start[len(common) :][:1].isdigit() for start in starts)
    name = re.sub(r"[\W_][\W\d_]*$", "", common.rstrip(string.digits) if differs else common)
    if len({kind_of(stem(file.path)) for file in files}) > 1 or any(
        stem(f.path)[len(name) :][:1].isalpha() for f in files
    ):
        return ""
    folder = posixpath.basename(home(csv_path))
    return folder if not kind_of(name) and kind_of_folder(folder) else name
