"""Groups more values than memory holds, on this machine's disk."""

import io
import os
import pickle
import tempfile
import uuid
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary, finalize

from clipshard.storage.local import writing

_MOST_HELD = 16 * 2**20
_LEAST_STRETCH = 4096
"""On average. Each stretch of the file takes 16 bytes of memory."""
_alive: "WeakValueDictionary[str, Spill]" = WeakValueDictionary()


class Spill:
    """Values by key, each key's in the order in which they came. One thread adds them, and then any may read them.

    Its file has no name, so a kill leaves nothing behind, least of all a link's secret. A pickled Spill stands for
    this very one, and so means something in this process alone.
    """

    def __init__(self) -> None:
        self._name, self._file, self._held = uuid.uuid4().hex, -1, 0
        self._waiting: dict[int, list[bytes]] = defaultdict(list)
        self._stretches: dict[int, array[int]] = defaultdict(lambda: array("q"))
        _alive[self._name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._name,)

    def add(self, key: int, value: object) -> None:
        self._waiting[key].append(data := pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        self._held += len(data) + 100
        if self._held > max(_MOST_HELD, _LEAST_STRETCH * len(self._waiting)):
            self._write()

    def keys(self) -> set[int]:
        return {*self._waiting, *self._stretches}

    def values(self, key: int) -> Iterator[Any]:
        ends = self._stretches.get(key, array("q"))
        for start, end in zip(ends[::2], ends[1::2], strict=True):
            stream = io.BytesIO(os.pread(self._file, end - start, start))
            while stream.tell() < end - start:
                yield pickle.load(stream)
        yield from map(pickle.loads, self._waiting.get(key, ()))

    def __iter__(self) -> Iterator[Any]:
        """Go through all values, in the order of their keys."""
        return (value for key in sorted(self.keys()) for value in self.values(key))

    def _write(self) -> None:
        with writing(f"a temporary file in {tempfile.gettempdir()}"):
            if self._file < 0:
                with tempfile.TemporaryFile() as file:
                    self._file = os.dup(file.fileno())
                finalize(self, os.close, self._file)
            with open(self._file, "ab", closefd=False) as file:
                for key, values in self._waiting.items():
                    start = file.tell()
                    file.writelines(values)
                    self._stretches[key].extend((start, file.tell()))
        self._waiting.clear()
        self._held = 0


def _find(name: str) -> Spill:
    return _alive[name]
