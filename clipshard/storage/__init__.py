"""All file access, for local paths, `gs://` and `s3://` alike. `Backend` states the rules.

For reading, a path may also lead into a tar or zip file, as `part_0.tar/a.mp4` does.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import BinaryIO

from clipshard.errors import UsageError
from clipshard.storage import local
from clipshard.storage.archives import ArchivePath
from clipshard.storage.backend import Backend, FileInfo

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_options: dict[str, str] = {}


def configure(options: Mapping[str, str]) -> None:
    """Set this process's endpoints and credentials, by the names of Beam's options."""
    if options != _options:
        _options.clear()
        _options.update(options)
        _backend.cache_clear()


def options() -> dict[str, str]:
    """Return what `configure` was given, to pass it on to another process."""
    return dict(_options)


@contextmanager
def restoring_options() -> Iterator[None]:
    """Undo, at the end of the block, whatever `configure` was given inside it."""
    before = options()
    try:
        yield
    finally:
        configure(before)


def scheme(path: str) -> str:
    """Return a path's scheme, such as `gs`, or nothing for a local one."""
    match = "://" in path and _SCHEME.match(path)
    return match[1].lower() if match else ""


@cache
def _backend(kind: str) -> Backend:
    if not kind:
        return local.Local()
    if kind in ("gs", "s3"):
        from clipshard.storage.cloud import connect

        return connect(kind, _options)
    raise UsageError(f"{kind}:// is not a storage that clipshard knows. Use a local path, gs:// or s3://.")


os.register_at_fork(after_in_child=_backend.cache_clear)  # A loader's workers can't share connections.


def absolute(path: str) -> str:
    """Return `path` so that it means the same in any working folder."""
    return path if scheme(path) else os.path.join(os.getcwd(), path)


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def parent(path: str) -> str:
    return posixpath.dirname(path)


def local_path(path: str) -> str | None:
    """Return `path` if another program can open it, and None if it is on a bucket, in an archive or missing."""
    return path if not scheme(path) and os.path.exists(path) else None


def _in_archive(path: str) -> ArchivePath | None:
    return ArchivePath.find(_backend(scheme(path)), path)


def stat(path: str) -> FileInfo:
    try:
        return _backend(scheme(path)).stat(path)
    except FileNotFoundError:
        if (member := _in_archive(path)) is None:
            raise
    return member.stat()


def exists(path: str) -> bool:
    """Tell whether there is a file at `path`."""
    try:
        stat(path)
    except (FileNotFoundError, IsADirectoryError):
        return False
    return True


def read(path: str, offset: int = 0, length: int | None = None) -> bytes:
    try:
        return _backend(scheme(path)).read(path, offset, length)
    except FileNotFoundError:
        if (member := _in_archive(path)) is None:
            raise
    with member.open() as file:
        file.seek(offset)
        return file.read(-1 if length is None else length)


def read_if_there(path: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return read(path)
    return None


def open_file(path: str) -> BinaryIO:
    try:
        return _backend(scheme(path)).open(path)
    except FileNotFoundError:
        if (member := _in_archive(path)) is None:
            raise
    return member.open()


def write(path: str, data: bytes, durable: bool = False) -> None:
    """Write a whole file in one step. A durable one survives a power cut."""
    _backend(scheme(path)).write(path, data, durable)


def write_all(path: str, pieces: Iterable[bytes]) -> None:
    """Like a durable `write`, for a file that may be too large to hold."""
    _backend(scheme(path)).write_all(path, pieces)


def move(source: str, target: str) -> None:
    _backend(scheme(source)).move(source, target)


def set_aside(source: str, target: str) -> None:
    """Move a file that is about to be replaced. A bucket only copies it, so that no late delete can hit the new one."""
    _backend(scheme(source)).set_aside(source, target)


def delete(path: str) -> None:
    _backend(scheme(path)).delete(path)


def delete_tree(folder: str) -> None:
    _backend(scheme(folder)).delete_tree(folder)


def names(folder: str) -> list[str]:
    """Return the sorted names in a folder or an archive, those of folders ending in `/`; none if it is missing."""
    found = _backend(scheme(folder)).names(folder)
    return inside.names() if not found and (inside := _in_archive(folder + "/")) else found


def is_in_archive(folder: str) -> bool:
    """Tell whether a folder is an archive, or lies in one."""
    return _in_archive(folder + "/") is not None


def as_stored(path: str, encoding: str | None) -> str:
    """Return the path that opens a file or folder in an archive whose names are in `encoding`. Others stay the same."""
    inside = _in_archive(path) if encoding and not path.isascii() else None
    return inside.as_stored(encoding) if inside and encoding else path


def as_read(path: str, encoding: str | None) -> str:
    """The reverse of `as_stored`, for a path that `names` has given."""
    inside = _in_archive(path) if encoding and not path.isascii() else None
    return inside.as_read(encoding) if inside and encoding else path


def may_need_encoding(path: str, encoding: str | None) -> bool:
    """Tell whether `path` leads into an archive that has names that are neither in UTF-8 nor in `encoding`."""
    return (inside := _in_archive(path + "/")) is not None and inside.may_need_encoding(encoding)


def delete_if_empty(folder: str) -> None:
    """Remove a folder that holds nothing. Buckets have no such thing."""
    if not scheme(folder):
        with suppress(OSError):
            os.rmdir(folder)


def delete_partials(path: str) -> None:
    """Remove what killed writers of `path` have left. In a bucket they leave nothing."""
    if not scheme(path):
        local.delete_partials(path)


def make_durable(path: str) -> None:
    """Wait until a file that another library wrote would survive a power cut.

    It also leaves the system's cache, where it would push out files that are yet to be read.
    """
    if not scheme(path):
        with local.writing(path):
            local.sync(path, keep_cached=False)


def lock(folder: str, wait: bool = False) -> AbstractContextManager[bool]:
    """Hold a folder against other processes, and yield whether that worked.

    Buckets have no lock that a dead process lets go of, so there it always works and keeps nobody out.
    """
    return nullcontext(True) if scheme(folder) else local.lock(folder, wait)
