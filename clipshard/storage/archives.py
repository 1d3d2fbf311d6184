"""Paths that lead into a tar or zip file, such as `part_0.tar/a.mp4`, on any backend.

`storage` turns here only when a path names nothing in the backend itself, so a folder that is merely called `x.tar`
stays a folder. Members are read where they lie. A member's name is only ever a key in the archive's index, and never
becomes a path on the disk.
"""

import errno
import os
import re
import struct
import threading
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from clipshard import heartbeat
from clipshard.errors import StorageError
from clipshard.storage.archive_index import SPLIT_ZIP, ArchiveIndex, ArchiveMember, index_tar, index_zip, steps
from clipshard.storage.backend import Backend, FileInfo, UnreadableError
from clipshard.storage.inflate import DEFLATE, inflate
from clipshard.storage.ranged import open_part

_SUFFIX = re.compile(r"\.(zip|zip\.\d{3}|z\d\d|tar|tar\.(gz|bz2|xz|zst)|tgz|tbz2|txz)(?=/)", re.IGNORECASE)
"""Compressed tars and the parts of a zip are among these so that their members get a true message."""
_ZIP_HEADER = struct.Struct("<4s22xHH")
"""The signature, and the lengths of the name and the extra field that lie between this header and the data."""
_CHUNK = 4 * 2**20


@dataclass
class _Indexed:
    """The index of the last version of an archive that this process has seen."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    version: str | None = None
    index: ArchiveIndex = field(default_factory=ArchiveIndex)
    intact: dict[tuple[str, ArchiveMember], bool] = field(default_factory=dict)
    """Whether the large stored members, by the archive's version, have their checksums."""


_indexed: dict[str, _Indexed] = {}


def _renew_locks() -> None:
    for known in _indexed.values():
        known.lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)


@dataclass(frozen=True, kw_only=True)
class ArchivePath:
    """A path, split into an archive that exists and a name inside it."""

    backend: Backend
    archive: str
    info: FileInfo
    name: str

    @classmethod
    def find(cls, backend: Backend, path: str) -> "ArchivePath | None":
        """Return the split at the first archive that `path` leads through, if there is one."""
        for match in _SUFFIX.finditer(path):
            archive, name = path[: match.end()], "/".join(steps(path[match.end() :]))
            for file in (archive, f"{archive}.001") if match[1].lower() == "zip" else (archive,):
                with suppress(FileNotFoundError, IsADirectoryError):
                    return cls(backend=backend, archive=file, info=backend.stat(file), name=name)
        return None

    @property
    def _path(self) -> str:
        return f"{self.archive}/{self.name}"

    def stat(self) -> FileInfo:
        member = self._member()
        if member.crc is not None:
            return FileInfo(member.size, f"{member.size}:crc{member.crc:08x}")
        # A tar has no checksums, and tools that pack reproducibly give every member the same time.
        return FileInfo(member.size, f"{member.size}:{member.offset}:{self.info.version}")

    def open(self) -> BinaryIO:
        member = self._member()
        with ExitStack() as unless_returned:
            file = unless_returned.enter_context(self._open_archive())
            start = member.offset if member.crc is None else self._zip_data_offset(file, member)
            if member.deflated_size is not None:
                return inflate(open_part(file, start, member.deflated_size), DEFLATE, self._path, member.crc)
            part = open_part(file, start, member.size)
            if member.crc is not None and not self._is_intact(part, member):
                raise UnreadableError.at(self._path, "it fails its archive's checksum. Fetch the archive again")
            unless_returned.pop_all()
        return part

    def _is_intact(self, part: BinaryIO, member: ArchiveMember) -> bool:
        """Read a stored member through, once for all the clips that this process makes of it."""
        verdicts, key = _indexed[self.archive].intact, (self.info.version, member)
        if (verdict := verdicts.get(key)) is None:
            found = 0
            while chunk := part.read(_CHUNK):
                found = zlib.crc32(chunk, found)
                if len(chunk) == _CHUNK:
                    heartbeat.still_waiting()
            verdict = found == member.crc
            part.seek(0)
            if member.size > _CHUNK:  # Smaller ones may be millions, and are cheap to read again.
                verdicts[key] = verdict
        return verdict

    def names(self) -> list[str]:
        index = self._index()
        if index.problem:  # Part of a folder must not pass for all of it.
            raise UnreadableError.at(self._path, index.problem)
        return sorted(index.folders.get(self.name, ()))

    def as_stored(self, encoding: str) -> str:
        return f"{self.archive}/{self._index().spellings(encoding).keys.get(self.name, self.name)}"

    def as_read(self, encoding: str) -> str:
        return f"{self.archive}/{self._index().spellings(encoding).paths.get(self.name, self.name)}"

    def may_need_encoding(self, encoding: str | None) -> bool:
        index = self._index()
        return not index.garbled <= (index.spellings(encoding).paths.keys() if encoding else set())

    def _member(self) -> ArchiveMember:
        index = self._index()
        member = index.members.get(self.name)
        if member is None and self.name in index.folders:
            raise IsADirectoryError(errno.EISDIR, "Not a regular file", self._path)
        if problem := (member or index).problem:
            raise UnreadableError.at(self._path, problem)
        if member is None:
            raise FileNotFoundError(errno.ENOENT, "No such member", self._path)
        return member

    def _index(self) -> ArchiveIndex:
        known = _indexed.setdefault(self.archive, _Indexed())
        with known.lock:
            if known.version != self.info.version:
                with self._open_archive() as file:
                    known.index = self._read_index(file)
                known.version = self.info.version
            return known.index

    def _read_index(self, file: BinaryIO) -> ArchiveIndex:
        if file.seek(0, os.SEEK_END) != self.info.size:
            return ArchiveIndex(
                problem="its archive is stored with Content-Encoding: gzip, and so can't be read in place. "
                "Upload the archive without that"
            )
        if self.archive[-2:].isdigit():
            return ArchiveIndex(problem=SPLIT_ZIP)
        file.seek(0)
        return index_zip(file) if self.archive.lower().endswith(".zip") else index_tar(file, self.info.size)

    def _open_archive(self) -> BinaryIO:
        """Open the very version that `info` describes. In another, the same offsets would hold some other video."""
        with ExitStack() as unless_returned:
            file = unless_returned.enter_context(self.backend.open(self.archive))
            if self.backend.stat(self.archive) != self.info:
                raise StorageError(f"{self.archive} was changed while it was being read. Run the same command again.")
            unless_returned.pop_all()
        return file

    def _zip_data_offset(self, file: BinaryIO, member: ArchiveMember) -> int:
        if 0 <= member.offset <= self.info.size - _ZIP_HEADER.size:
            file.seek(member.offset)
            signature, name_length, extra_length = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
            if signature == b"PK\x03\x04":
                return int(member.offset + _ZIP_HEADER.size + name_length + extra_length)
        raise UnreadableError.at(self._path, "its archive is damaged. Fetch the archive again")
