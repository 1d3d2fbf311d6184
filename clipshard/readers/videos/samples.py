"""Lays evenly spaced runs of frames over intervals of videos."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import UsageError, log
from clipshard.media.picture.geometry import Image
from clipshard.media.sampling import Span
from clipshard.readers.videos.footage import Footage
from clipshard.readers.videos.opening import Time, location_of, shown, span_of
from clipshard.readers.videos.streams import Streams
from clipshard.settings import Settings
from clipshard.settings.field import checked, choice, exact, optional
from clipshard.text import counted, some

Video = str | os.PathLike[str]
Interval = tuple[Time, Time] | None
Videos = Video | Iterable[Video] | Mapping[Any, Video]
Intervals = Sequence[Interval] | Mapping[Any, Interval] | None


def _by_key(videos: Videos, intervals: Mapping[Any, Interval]) -> list[Interval]:
    if not isinstance(videos, Mapping):
        raise UsageError("intervals is a dict, so videos must be a dict with the same keys.")
    if unknown := [str(key) for key in intervals if key not in videos]:
        raise UsageError(f"intervals has keys that videos lacks: {some(unknown)}.")
    return [intervals.get(key) for key in videos]


def intervals_of(videos: Videos, intervals: Intervals) -> list[tuple[str, Span]]:
    """Return each video's location and span."""
    if isinstance(intervals, Mapping):
        intervals = _by_key(videos, intervals)
    if isinstance(videos, Mapping):
        videos = videos.values()
    locations = [location_of(video) for video in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    pairs = [None] * len(locations) if intervals is None else list(intervals)
    if not locations or len(pairs) != len(locations):
        raise UsageError(
            "Give one or more videos, and a list with one (start, end) or None for each, "
            f"not {counted(len(locations), 'video')} and {counted(len(pairs), 'interval')}."
        )
    found = []
    for location, pair in zip(locations, pairs, strict=True):
        times = (None, None) if pair is None else pair
        if not isinstance(times, tuple | list | np.ndarray) or len(times) != 2:
            raise UsageError(f"{shown(location)}: an interval is (start, end) or None, not {pair!r}.")
        found.append((location, span_of(times[0], times[1], location)))
    return found


@dataclass(frozen=True)
class Pattern:
    """Samples of `frames` frames, `step` apart. One starts every `hop` frames."""

    frames: int
    step: int
    hop: int

    @property
    def reach(self) -> int:
        """How far a sample's last frame is from its first."""
        return (self.frames - 1) * self.step


@dataclass(frozen=True)
class Portion:
    """Of each interval: all (None), its end ("test"), or the rest ("train")."""

    name: str | None
    test_fraction: Fraction

    @classmethod
    def of(cls, split: str | None, test_fraction: float) -> "Portion":
        share = exact("a number between 0 and 1", lambda number: 0 < number < 1)
        name = checked("split", split, optional(choice("train", "test")))
        return cls(name, checked("test_fraction", test_fraction, share))

    def cut(self, footage: Footage) -> int:
        """Return the first test frame."""
        return math.floor(len(footage.stamps) * (1 - self.test_fraction))


class SampleList:
    """The samples of all intervals, end to end."""

    def __init__(
        self,
        intervals: list[tuple[str, Span]],
        pattern: Pattern,
        part: Portion,
        offset_seed: int | None,
        settings: Settings,
    ) -> None:
        self._pattern, self._part, self._seed = pattern, part, offset_seed
        self._streams = Streams(settings)
        self._intervals: list[tuple[str, Footage]] = []
        self._same_video: list[list[Footage]] = []
        by_video: dict[str, list[Footage]] = defaultdict(list)
        for location, span in intervals:
            with self._streams.lend(location) as player:
                footage = Footage.of(player.file, span, settings)
            self._intervals.append((location, footage))
            self._same_video.append(by_video[_identity(location)])
            self._same_video[-1].append(footage)
        offsets = np.random.default_rng(offset_seed or 0).integers(
            1 if offset_seed is None else pattern.hop, size=len(intervals)
        )
        self._starts = [self._starts_at(at, int(offset)) for at, offset in enumerate(offsets)]
        self._before = np.cumsum([0, *map(len, self._starts)])
        self._tell_of_empty(part)

    def _starts_at(self, at: int, offset: int) -> NDArray[np.int64]:
        return _starts(self._intervals[at][1], self._pattern, self._part, offset, self._same_video[at])

    def _tell_of_empty(self, part: Portion) -> None:
        empty = [shown(self._intervals[at][0]) for at, starts in enumerate(self._starts) if not len(starts)]
        where = f"the {part.name} part of " if part.name else ""
        message = f"A sample spans {self._pattern.reach + 1} frames, and none fits in {where}{some(empty)}."
        if not len(self):
            raise UsageError(message)
        if empty:
            log.warning(message)

    def __len__(self) -> int:
        return int(self._before[-1])

    def _first_frame(self, at: int, sample: int, epoch: int) -> int:
        """Samplers rely on a dataset's length, so a sample that a new offset pushes out stays where it was at first."""
        if epoch and self._seed is not None:
            offset = np.random.default_rng([self._seed, epoch, at]).integers(self._pattern.hop)
            if sample < len(moved := self._starts_at(at, int(offset))):
                return int(moved[sample])
        return int(self._starts[at][sample])

    def decode(self, number: int, epoch: int) -> list[Image]:
        at = int(np.searchsorted(self._before, number, "right")) - 1
        (location, footage), first = self._intervals[at], self._first_frame(at, number - self._before[at], epoch)
        numbers = range(first, first + self._pattern.reach + 1, self._pattern.step)
        with self._streams.lend(location) as player:
            return player.frames(footage, numbers)


def _identity(location: str) -> str:
    return location if storage.scheme(location) else os.path.realpath(location)


def _starts(
    footage: Footage, pattern: Pattern, part: Portion, offset: int, same_video: list[Footage]
) -> NDArray[np.int64]:
    first = part.cut(footage) if part.name == "test" else 0
    starts = np.arange(first + offset, len(footage.stamps) - pattern.reach, pattern.hop, dtype=np.int64)
    if part.name == "train":
        # Intervals of one video may overlap, so a sample must keep clear of the test part of each.
        for other in same_video:
            before = footage.stamps[starts + pattern.reach] < other.stamps[part.cut(other)]
            starts = starts[before | (footage.stamps[starts] > other.stamps[-1])]
    return starts
