"""Where downloads land: a scratch folder, and from there the download cache."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache

from clipshard.links.address import digest, identity, is_page_version, redact, video_suffix
from clipshard.storage import local

_SCRATCH = "clipshard-download-"
_STALE_SECONDS = 60


@contextmanager
def scratch(parent: str) -> Iterator[str]:
    """Yield a new folder in `parent`. It goes afterwards, or, if this process is killed, at a later sweep."""
    _sweep(parent)
    with local.writing(parent):
        os.makedirs(parent, exist_ok=True)
        # Unlike a `finally`, this also cleans up at exit after a daemon thread that was still downloading.
        temporary = tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True)
    with temporary as folder, local.lock(folder, wait=True):
        yield folder


@cache
def _sweep(parent: str) -> None:
    """Remove the scratch folders that no process holds."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if name.startswith(_SCRATCH):
                with suppress(OSError):  # It is held, another user's, or on a disk with no locks to tell by.
                    _remove_if_stale(os.path.join(parent, name))


def _remove_if_stale(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if time.time() - os.fstat(descriptor).st_mtime > _STALE_SECONDS:  # A new one is not locked yet.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
    finally:
        os.close(descriptor)


class CachedLink:
    """One link's files in the cache. A file gets its name only once it is whole and on the disk."""

    def __init__(self, folder: str, link: str, variant: str) -> None:
        """`variant` names the settings that choose among a page's formats."""
        self._folder = os.path.abspath(folder)
        self._link = link
        self._variant = variant
        self._pointer = os.path.join(self._folder, ".links", identity(link), "version")
        self.scratch_parent = os.path.join(self._folder, ".partial")
        _sweep(self.scratch_parent)

    def find(self, version: str | None) -> str | None:
        """Return the file of that version, or with none given, of the last one that this link brought."""
        if version is None:
            try:
                version = local.Local().read(self._pointer, 0, 100).decode(errors="replace")
            except OSError:
                return None
        return path if os.path.isfile(path := self._path(version)) else None

    def turn(self) -> AbstractContextManager[bool]:
        """Wait until no other thread or process is downloading this link."""
        return local.lock(os.path.dirname(self._pointer), wait=True)

    def add(self, download: str, version: str) -> str:
        """Move a finished download in, and return its new path."""
        path = self._path(version)
        with local.writing(path):
            local.sync(download)
            os.replace(download, path)
        local.Local().write(self._pointer, version.encode(), durable=False)
        return path

    def _path(self, version: str) -> str:
        name = digest(redact(self._link), version, self._variant if is_page_version(version, self._link) else "")
        return os.path.join(self._folder, name + (video_suffix(self._link) or ".video"))
