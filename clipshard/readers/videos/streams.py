"""Keeps the last few videos open. Opening one costs as much as a dozen frames, or requests if it is remote."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from clipshard import storage
from clipshard.media.image_folder import ImageFolder
from clipshard.readers.videos.opening import naming, open_video
from clipshard.readers.videos.player import Player
from clipshard.settings import Settings

MOST_OPEN = 4
_MOST_FOLDERS = 256
_inherited: list[dict[str, Player]] = []


class Streams:
    """Lends open videos. One is out of the pool while it is lent, so threads never share its position."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._process = settings, os.getpid()
        self._idle: dict[str, Player] = {}
        self._folders: dict[str, ImageFolder] = {}
        """These hold nothing open, so more of them are kept, to spare listing them again."""

    @contextmanager
    def lend(self, location: str) -> Iterator[Player]:
        self._leave_the_parents()
        is_remote = bool(storage.scheme(location))
        with naming(location):
            if (player := self._idle.pop(location, None)) is None:
                file = self._folders.get(location) or open_video(location, self._settings)
                player = Player(file, is_remote, self._settings)
            try:
                yield player
            except BaseException:
                _close(player)
                raise
        if isinstance(player.file, ImageFolder):
            self._folders[location] = player.file
            if len(self._folders) > _MOST_FOLDERS:
                self._folders.pop(next(iter(self._folders)), None)
        if not (is_remote or player.has_played) or self._idle.setdefault(location, player) is not player:
            _close(player)
        self._close(MOST_OPEN)

    def _leave_the_parents(self) -> None:
        """A forked worker can't share its parent's videos. Closing them would delete its temporary files."""
        if self._process != os.getpid():
            _inherited.append(self._idle)
            self._process, self._idle = os.getpid(), {}

    def _close(self, keep: int) -> None:
        self._leave_the_parents()
        for location in list(self._idle)[: -keep or None]:
            if player := self._idle.pop(location, None):
                _close(player)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._settings,)

    def __del__(self) -> None:
        self._close(0)


def _close(player: Player) -> None:
    player.stop()
    player.file.close()
