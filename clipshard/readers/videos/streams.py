"""Keeps the last few remote videos open, since opening one costs requests, or all of it if there are no ranges."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from clipshard import storage
from clipshard.media.containers.file import VideoFile
from clipshard.media.image_folder import ImageFolder
from clipshard.readers.videos.opening import Opened, naming, open_video
from clipshard.settings import Settings

MOST_OPEN = 4
_MOST_FOLDERS = 256


class Streams:
    """Lends open videos. A file is out of the pool while it is lent, so threads never share its position."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._process = settings, os.getpid()
        self._idle: dict[str, VideoFile] = {}
        self._folders: dict[str, ImageFolder] = {}
        """These hold nothing open, so more of them are kept, to spare listing them again."""

    @contextmanager
    def lend(self, location: str) -> Iterator[Opened]:
        if self._process != os.getpid():  # A forked worker can't share its parent's connections.
            self._process = os.getpid()
            self._close(0)
        with naming(location):
            file = self._folders.get(location) or self._idle.pop(location, None) or open_video(location, self._settings)
            try:
                yield file
            except BaseException:
                file.close()
                raise
        if isinstance(file, ImageFolder):
            self._folders[location] = file
            if len(self._folders) > _MOST_FOLDERS:
                self._folders.pop(next(iter(self._folders)), None)
        elif not storage.scheme(location) or self._idle.setdefault(location, file) is not file:
            file.close()
        self._close(MOST_OPEN)

    def _close(self, keep: int) -> None:
        for location in list(self._idle)[: -keep or None]:
            if file := self._idle.pop(location, None):
                file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._settings,)

    def __del__(self) -> None:
        self._close(0)
