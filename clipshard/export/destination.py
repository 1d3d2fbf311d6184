"""Puts an export's files in place, and never in the place of a file that is somebody else's.

An export is written in pieces. A piece's files are staged in a hidden folder, then its receipt is written, with each
file's checksum, and only then are the files moved to their names. So whenever an export is killed, every file that it
has placed is on a receipt. A file is ours to replace or remove if a receipt has its name and its present checksum.
"""

import dataclasses
import json
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

import xxhash

from clipshard import storage
from clipshard.dataset.description import Checksummed, file_checksum
from clipshard.dataset.streaming import Hashes
from clipshard.errors import StorageError, UsageError
from clipshard.storage.threads import parallel_map
from clipshard.text import counted

HIDDEN = ".clipshard"
_MOST_LISTED = 1_000_000
"""A listing comes whole. So where an export has placed more files than this, each name is looked up instead."""


class Stream(Protocol):
    def write(self, data: bytes) -> object: ...

    def close(self) -> None: ...


Create = Callable[[str], Stream]
"""Opens a new file, on a disk or in a bucket."""


@dataclass(frozen=True)
class Receipt:
    fingerprint: str
    """Of all that decides the export's bytes."""
    checksums: dict[str, str]
    """By the files' paths within the destination."""
    listing: str
    """The piece's lines of a file that lists the whole export, if its format has one."""


@dataclass(frozen=True)
class Leftovers:
    """What is left of our export of an older dataset."""

    pieces: list[str]
    unchanged: Hashes
    """Of the files on those pieces' receipts that are as we wrote them."""


@dataclass
class Staging:
    """Takes one piece's files, by their paths within the destination."""

    folder: str
    _create: Create
    checksums: dict[str, str] = field(default_factory=dict)
    listing: list[str] = field(default_factory=list)

    def write(self, name: str, data: bytes) -> None:
        storage.write(storage.join(self.folder, name), data)
        self.checksums[name] = xxhash.xxh3_128_hexdigest(data)

    @contextmanager
    def create(self, name: str) -> Iterator[Checksummed]:
        path = storage.join(self.folder, name)
        with closing(self._create(path)) as file:
            yield (stream := Checksummed(file.write))
        storage.make_durable(path)
        self.checksums[name] = stream.digest.hexdigest()


@dataclass(frozen=True)
class Destination:
    folder: str
    name: str
    """Keeps this export's receipts apart from those of other splits and formats."""
    fingerprint: str

    @property
    def receipts(self) -> str:
        return storage.join(self.folder, HIDDEN, self.name)

    @property
    def _staged(self) -> str:
        return storage.join(self.receipts, "staged")

    def pieces(self) -> list[str]:
        """Return the names of the pieces that have receipts."""
        return [name.removesuffix(".json") for name in storage.names(self.receipts) if name.endswith(".json")]

    def _receipt_path(self, piece: str) -> str:
        return storage.join(self.receipts, f"{piece}.json")

    def receipt(self, piece: str) -> Receipt:
        """Return a piece's receipt. One that is missing or damaged vouches for nothing."""
        try:
            return Receipt(**json.loads(storage.read(self._receipt_path(piece))))
        except (FileNotFoundError, ValueError, TypeError):
            return Receipt("", {}, "")

    def _checksum(self, name: str) -> str | None:
        try:
            return file_checksum(storage.join(self.folder, name))
        except FileNotFoundError:
            return None
        except (IsADirectoryError, PermissionError):
            return "not a readable file"

    def _unchanged(self, receipt: Receipt) -> list[str]:
        found = parallel_map(self._checksum, receipt.checksums, self.folder)
        return [name for (name, ours), now in zip(receipt.checksums.items(), found, strict=True) if now == ours]

    def find_leftovers(self, names: Iterable[str]) -> Leftovers:
        """Return what is left of our export of an older dataset. Raise UsageError if one of `names` is not ours."""
        pieces, stale = self.pieces(), list[str]()

        def current_names() -> Iterator[str]:
            for piece, receipt in zip(pieces, self._receipts(pieces), strict=True):
                if receipt.fingerprint == self.fingerprint:
                    yield from receipt.checksums
                else:
                    stale.append(piece)

        current = Hashes.of(current_names())
        old = Hashes.of(name for receipt in self._receipts(stale) for name in self._unchanged(receipt))
        others = (name for name in names if name not in current and name not in old)
        there = self._listed if len(current) + len(old) <= _MOST_LISTED else self._looked_up
        if foreign := sorted(there(others)):
            raise self._in_the_way(foreign)
        return Leftovers(stale, old)

    def _receipts(self, pieces: list[str]) -> Iterator[Receipt]:
        return parallel_map(self.receipt, pieces, self.folder)

    def _listed(self, names: Iterable[str]) -> Iterator[str]:
        @cache
        def inside(folder: str) -> set[str]:
            found = storage.names(storage.join(self.folder, folder).rstrip("/") or "/")
            return {storage.join(folder, name.rstrip("/")) for name in found}

        return (name for name in names if name in inside(storage.parent(name)))

    def _looked_up(self, names: Iterable[str]) -> Iterator[str]:
        return filter(None, parallel_map(lambda name: self._checksum(name) and name, names, self.folder))

    def remove(self, leftovers: Leftovers) -> None:
        """Remove the files, and only then the receipts that vouch for them."""
        names = (name for receipt in self._receipts(leftovers.pieces) for name in receipt.checksums)
        files = (storage.join(self.folder, name) for name in names if name in leftovers.unchanged)
        for paths in (files, map(self._receipt_path, leftovers.pieces)):
            deque(parallel_map(storage.delete, paths, self.folder), maxlen=0)
        self.clear_staged()

    def _in_the_way(self, names: list[str]) -> UsageError:
        others = f" The same holds for {counted(len(names) - 1, 'other file')}." if len(names) > 1 else ""
        return UsageError(
            f"{storage.join(self.folder, names[0])} is in the way: this export did not write it, or it was changed "
            f"since.{others} Move what is in the way, or export to another folder."
        )

    def put(self, piece: str, write: Callable[[Staging], None], create: Create) -> bool:
        """Have `write` make a piece, and place its files. Return False if they were all there already."""
        earlier = self.receipt(piece)
        if earlier.fingerprint == self.fingerprint and len(self._unchanged(earlier)) == len(earlier.checksums):
            return False
        staging = Staging(storage.join(self._staged, uuid.uuid4().hex), create)
        write(staging)
        checksums = dict(sorted(staging.checksums.items()))
        found = zip(checksums, parallel_map(self._checksum, checksums, self.folder), strict=True)
        if foreign := [name for name, now in found if now not in (None, checksums[name], earlier.checksums.get(name))]:
            raise self._in_the_way(foreign)
        receipt = Receipt(self.fingerprint, checksums, "".join(staging.listing))
        storage.write(self._receipt_path(piece), json.dumps(dataclasses.asdict(receipt)).encode(), durable=True)
        list(parallel_map(lambda name: self._place(staging, name), checksums, self.folder))
        return True

    def _place(self, staging: Staging, name: str) -> None:
        try:
            storage.move(storage.join(staging.folder, name), storage.join(self.folder, name))
        except FileNotFoundError:
            raise StorageError(
                f"A staged copy of {name} is gone. Is another export writing to {self.folder}?"
            ) from None

    def clear_staged(self) -> None:
        storage.delete_tree(self._staged)
