"""Google's released AudioSet features, and datasets that were built with `layout: audioset`, without TensorFlow."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.readers.arguments import positive
from clipshard.records.layouts.audioset import EMBEDDING, LABELS
from clipshard.records.protos import get_integers, parse_example
from clipshard.records.tfrecord import read_records
from clipshard.records.types.audioset import LEVELS
from clipshard.settings.field import checked, whole

__all__ = ["load_windows"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Windows = tuple[NDArray[Any], NDArray[np.float32], list[int]]

WIDTH = 128
"""Of Google's embeddings."""
_SUFFIX = ".tfrecord"
_SHARD = re.compile(r"(.+)-\d{5}-of-(\d{5})")


def load_windows(path: Paths, classes: Sequence[int], steps: int, *, dequantize: bool = False) -> Windows:
    """Cut the records that have one of `classes` into whole, non-overlapping windows of `steps` seconds.

    `path` is a file, a folder of `.tfrecord` files, a built split as `OUTPUT/SPLIT`, a dataset's folder if it has
    one split, or a list of those. Returns uint8 features [N, steps, width] (float32 with `dequantize`), float32
    multi-hot labels [N, len(classes)], and each kept record's matched labels, end to end. Google's width is 128.
    """
    source = WindowStream.of(path, classes, steps, dequantize)
    features = [np.empty((0, source.steps, source.width), source.dtype)]
    labels = [np.empty((0, len(source.classes)), np.float32)]
    matched: list[int] = []
    for windows, targets, found in source:
        features.append(windows)
        labels.append(targets)
        matched += found
    return np.concatenate(features), np.concatenate(labels), matched


@dataclass(frozen=True)
class WindowStream:
    """Yields the windows of one kept record after another."""

    files: list[str]
    classes: dict[int, int]
    """Each class's column in the labels."""
    steps: int
    dequantize: bool

    @classmethod
    def of(cls, path: Paths, classes: Sequence[int], steps: int, dequantize: bool) -> "WindowStream":
        if isinstance(classes, str) or not isinstance(classes, Iterable):
            raise UsageError(f"classes must be a list of AudioSet's class numbers, not {classes!r}.")
        numbers = [checked("each of classes", number, whole(0)) for number in classes]
        if not numbers or len(set(numbers)) < len(numbers):
            raise UsageError(f"classes must be one or more numbers with no repeats, not {numbers}.")
        places = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not places:
            raise UsageError("path is an empty list.")
        files = [file for place in places for file in _files(storage.absolute(os.path.expanduser(place)))]
        return cls(files, {number: at for at, number in enumerate(numbers)}, positive("steps", steps), dequantize)

    @property
    def dtype(self) -> type[np.generic]:
        return np.float32 if self.dequantize else np.uint8

    @cached_property
    def width(self) -> int:
        """The bytes in the first second that the files hold. All others must have as many."""
        return next((len(_vector(seconds[0])) for _, _, seconds in self._records() if len(seconds)), WIDTH)

    def __iter__(self) -> Iterator[Windows]:
        for where, labels, seconds in self._records():
            if not (matched := [label for label in dict.fromkeys(labels) if label in self.classes]):
                continue
            vectors = [_vector(second) for second in seconds]
            if any(len(vector) != self.width for vector in vectors):
                raise DatasetError(f"{where} has a second that does not have {self.width} bytes, as the first has.")
            count = len(vectors) // self.steps
            levels = np.frombuffer(b"".join(vectors[: count * self.steps]), np.uint8)
            features = levels.reshape(count, self.steps, self.width)
            targets = np.zeros((count, len(self.classes)), np.float32)
            targets[:, [self.classes[label] for label in matched]] = 1
            yield LEVELS[features] if self.dequantize else features, targets, matched

    def _records(self) -> Iterator[tuple[str, list[int], Sequence[Any]]]:
        """Yield where each record is, its labels, and its seconds."""
        for path in self.files:
            with storage.open_file(path) as file:
                for number, record in enumerate(read_records(file, path)):
                    where = f"{path}, record {number}"
                    context, lists = parse_example(record, where)
                    if LABELS not in context or EMBEDDING not in lists:
                        raise DatasetError(f"{where} is not AudioSet's features: it lacks `{LABELS}` or `{EMBEDDING}`.")
                    seconds = lists[EMBEDDING]
                    if len(seconds) and not _vector(seconds[0]):
                        raise DatasetError(f"{where} is not AudioSet's features: its `{EMBEDDING}` holds no bytes.")
                    yield where, get_integers(context, LABELS), seconds


def _vector(second: Any) -> bytes:
    return b"".join(second.bytes_list.value)


def _files(place: str) -> list[str]:
    if storage.exists(place):
        return [place]
    if names := [name for name in storage.names(place) if name.endswith(_SUFFIX)]:
        return [storage.join(place, name) for name in names]
    splits = _splits(place)
    if len(splits) > 1:
        raise DatasetError(
            f"{place} has the splits {', '.join(splits)}. Name one, as in {storage.join(place, min(splits))}."
        )
    folder, _, name = place.rstrip("/").rpartition("/")
    if shards := next(iter(splits.values()), None) or _splits(folder).get(name):
        if {int(shard[-5:]) for shard in shards} != {len(shards)}:
            raise DatasetError(f"The shards of {place} are not all there. Run clipshard verify on the dataset.")
        return shards
    raise DatasetError(
        f"{place} is not a file, a folder with {_SUFFIX} files, or a dataset or split. Patterns are not expanded."
    )


def _splits(folder: str) -> dict[str, list[str]]:
    """Return the paths of the shards in a folder, by split."""
    splits: dict[str, list[str]] = {}
    for name in storage.names(folder):
        if shard := _SHARD.fullmatch(name):
            splits.setdefault(shard[1], []).append(storage.join(folder, name))
    return splits
