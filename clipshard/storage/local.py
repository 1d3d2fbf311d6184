"""Files on this machine."""

import errno
import fcntl
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from clipshard.errors import StorageError
from clipshard.storage.backend import FileInfo

_NO_SUCH_PATH = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP}
_MOST_AT_ONCE = 2**24


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (PermissionError, IsADirectoryError):
        raise
    except UnicodeEncodeError as error:
        raise StorageError(
            f"{path} can't be spelled in this system's encoding of file names ({error.encoding}). Set PYTHONUTF8=1."
        ) from None
    except OSError as error:
        if error.errno in _NO_SUCH_PATH:
            raise FileNotFoundError(errno.ENOENT, error.strerror, path) from None
        raise StorageError(f"Could not read {path}: {error.strerror}.") from error


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Turn the system's errors in writing `path` into StorageError."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Could not write {path}: {error.strerror or error}.") from error


class Local:
    """The `Backend` for paths with no scheme."""

    def stat(self, path: str) -> FileInfo:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            with _reading(path):  # Entering it for every video would cost as much as the call.
                raise
        if not stat.S_ISREG(status.st_mode):
            raise IsADirectoryError(errno.EISDIR, "Not a regular file", path)
        return FileInfo(status.st_size, f"{status.st_size}:{status.st_mtime_ns}")

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        if length and length <= _MOST_AT_ONCE:
            with suppress(OSError, ValueError):  # A file object costs as much as reading 100 kB.
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                try:
                    if len(data := os.pread(descriptor, length, offset)) == length:
                        return data
                finally:
                    os.close(descriptor)
        with _reading(path), self.open(path) as file:
            file.seek(offset)
            return file.read(-1 if length is None else length)

    def open(self, path: str) -> BinaryIO:
        self.stat(path)  # Opening a pipe would wait for ever.
        with _reading(path):
            return open(path, "rb")

    def write(self, path: str, data: bytes, durable: bool) -> None:
        self.write_all(path, [data], durable)

    def write_all(self, path: str, pieces: Iterable[bytes], durable: bool = True) -> None:
        folder, name = os.path.split(path)
        partial = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
        with writing(path):
            os.makedirs(folder or ".", exist_ok=True)
            try:
                with open(partial, "wb") as file:
                    file.writelines(pieces)
                if durable:
                    sync(partial)
                os.replace(partial, path)
            except BaseException:
                self.delete(partial)
                raise

    def move(self, source: str, target: str) -> None:
        self.stat(source)
        with writing(target):
            os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
            os.replace(source, target)

    set_aside = move

    def delete(self, path: str) -> None:
        with writing(path), suppress(FileNotFoundError):
            os.unlink(path)

    def delete_tree(self, folder: str) -> None:
        with writing(folder):
            while os.path.lexists(folder):
                with suppress(FileNotFoundError):  # Another worker is clearing it too.
                    shutil.rmtree(folder)

    def names(self, folder: str) -> list[str]:
        try:
            with _reading(folder), os.scandir(folder) as entries:
                return sorted(entry.name + "/" * entry.is_dir() for entry in entries)
        except FileNotFoundError:
            return []


def delete_partials(path: str) -> None:
    """Remove what killed writers of `path` have left beside it."""
    folder, name = os.path.split(path)
    for found in Local().names(folder):
        if re.fullmatch(re.escape(f".{name}.") + r"[0-9a-f]{8}\.partial", found):
            Local().delete(os.path.join(folder, found))


def sync(path: str, keep_cached: bool = True) -> None:
    """Wait until a file would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if not keep_cached and hasattr(os, "posix_fadvise"):
            with suppress(OSError):  # It is only advice.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(descriptor)


@contextmanager
def lock(folder: str, wait: bool) -> Iterator[bool]:
    """Hold a folder against other processes, and yield whether that worked. Dying lets go of it."""
    while True:
        descriptor = _open_folder(folder)
        try:
            held = True
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                held = False
            except OSError:
                pass  # Some network file systems have no locks. They are as safe as a bucket without.
            if _is_still_at(descriptor, folder):
                yield held
                return
        finally:
            os.close(descriptor)


def _open_folder(folder: str, tries: int = 5) -> int:
    with writing(folder):
        try:
            os.makedirs(folder, exist_ok=True)
            return os.open(folder, os.O_RDONLY)
        except FileNotFoundError:
            if not tries:
                raise
    return _open_folder(folder, tries - 1)  # A build that has just finished removed it, or its parent.


def _is_still_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(descriptor))
    except FileNotFoundError:
        return False
