"""Finds where each member of a tar or zip file lies."""

import os
import posixpath
import re
import stat
import tarfile
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from clipshard import heartbeat

_COMPRESSED = re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd")
"""The first bytes of gzip, bzip2, xz and Zstandard."""
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_END_OF_ZIP, _LONGEST_END = b"PK\x05\x06", 22 + 65535
_ON_WINDOWS = {"shift_jis": "cp932", "gb2312": "gbk", "euc_kr": "cp949", "big5": "cp950"}
"""Windows adds letters of its own to these encodings, such as ①."""
SPLIT_ZIP = (
    "its archive is a zip in several parts, which can't be read in place. Unpack it, or join the parts: "
    "`zip -s 0 NAME.zip --out whole.zip` for .z01, and `cat NAME.zip.0* > whole.zip` for .zip.001"
)
_NOT_A_FILE = "it is a link or a special file in its archive, and only regular files are read"


@dataclass(frozen=True, slots=True, kw_only=True)
class ArchiveMember:
    """One file in an archive."""

    offset: int
    """In a tar, where the data starts. In a zip, where the header before the data starts."""
    size: int
    deflated_size: int | None = None
    crc: int | None = None
    """Only a zip has one."""
    problem: str | None = None
    """Why it can't be read."""


class Spellings(NamedTuple):
    """Paths as an encoding reads them, and the keys that they have in the index, each by the other."""

    keys: dict[str, str]
    paths: dict[str, str]


@dataclass
class ArchiveIndex:
    """An archive's members by their paths, and the names in each of its folders."""

    members: dict[str, ArchiveMember] = field(default_factory=dict)
    folders: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    problem: str | None = None
    """Why there may be members that are not listed here."""
    undeclared: dict[str, bytes] = field(default_factory=dict)
    """The bytes of the members' paths that are not ASCII, and whose encoding the archive does not state."""
    garbled: set[str] = field(default_factory=set)
    """Those of them that are not valid UTF-8."""
    _spellings: dict[str, Spellings] = field(default_factory=dict)

    def add(self, name: str | bytes, member: ArchiveMember | None) -> None:
        """Add a member, or with None a folder. As in unpacking, the later of two with one name stands."""
        parts = steps(name if isinstance(name, str) else self._default_reading(name))
        if not parts or ".." in parts:
            return
        for depth, part in enumerate(parts):
            is_folder = member is None or depth < len(parts) - 1
            self.folders["/".join(parts[:depth])].add(part + "/" * is_folder)
        if member is None:
            self.folders.setdefault("/".join(parts), set())
        else:
            self.members["/".join(parts)] = member
            if isinstance(name, bytes) and not name.isascii():
                self.undeclared["/".join(parts)] = name
                self.garbled.update([] if _decoded(name, "utf-8") else ["/".join(parts)])

    def _default_reading(self, name: bytes) -> str:
        """macOS, Info-ZIP and tar write UTF-8 without saying so. Zip's own default has a letter for every byte."""
        if (text := _decoded(name, "utf-8")) is None:
            text = name.decode("cp437")
            if "/" in text or "\\." in text:  # In Shift-JIS and GBK, a backslash can be the second half of a letter.
                return text
        return text.replace("\\", "/")  # PowerShell has written Windows' separator.

    def spellings(self, encoding: str) -> Spellings:
        """Return how the paths of members, and of the folders that hold them, read in `encoding`."""
        if encoding not in self._spellings:
            keys = {}
            for key, name in self.undeclared.items():
                if text := _decoded(name, encoding) or _decoded(name, _ON_WINDOWS.get(encoding, encoding)):
                    path = "/".join(steps(text.replace("\\", "/")))
                    keys[path] = key
                    while path.count("/") == key.count("/") > 0:
                        path, key = posixpath.dirname(path), posixpath.dirname(key)
                        keys[path] = key
            self._spellings[encoding] = Spellings(keys, {key: path for path, key in keys.items()})
        return self._spellings[encoding]


def _decoded(name: bytes, encoding: str) -> str | None:
    with suppress(UnicodeError):
        return name.decode(encoding)
    return None


def steps(name: str) -> list[str]:
    """Split a member's path, so that `./a`, `/a` and `a` are the same."""
    return [part for part in name.split("/") if part not in ("", ".")]


def index_tar(file: BinaryIO, size: int) -> ArchiveIndex:
    """Walk from header to header, since a tar has no table of contents."""
    index, end = ArchiveIndex(), 0
    with suppress(tarfile.TarError, ValueError), tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        for number, entry in enumerate(archive, 1):
            if entry.size < 0:
                break
            end = archive.offset
            if number % 100 == 0:  # On a bucket each header may cost a request.
                heartbeat.still_waiting()
            name = entry.name if entry.name.isascii() else entry.name.encode(errors="surrogateescape")
            index.add(name, None if entry.isdir() else _tar_member(entry, size))
    # tarfile takes a damaged header for the end. The true end is a block of zeros.
    file.seek(end)
    block = file.read(tarfile.BLOCKSIZE)
    if end == 0 and _COMPRESSED.match(block):
        index.problem = (
            "it is in a compressed tar, which can't be read in place. "
            "Decompress the archive to a plain .tar (for .tar.gz, with gunzip), or unpack it"
        )
    elif block != bytes(tarfile.BLOCKSIZE):
        fault = f"is damaged or cut off after byte {min(end, size):,}" if end else "is not a tar file"
        index.problem = f"its archive {fault}. Fetch the archive again"
    return index


def _tar_member(entry: tarfile.TarInfo, archive_size: int) -> ArchiveMember:
    problem = None
    if not entry.isreg() or entry.issparse():
        problem = _NOT_A_FILE
    elif entry.offset_data + entry.size > archive_size:
        problem = "its archive is cut off in the middle of it. Fetch the archive again"
    return ArchiveMember(offset=entry.offset_data, size=entry.size, problem=problem)


def index_zip(file: BinaryIO) -> ArchiveIndex:
    """Read the table of contents at a zip's end."""
    if _is_last_part(file):
        return ArchiveIndex(problem=SPLIT_ZIP)
    index = ArchiveIndex()
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return ArchiveIndex(problem="its archive is damaged, cut off or not a zip file. Fetch the archive again")
    for entry in entries:
        name = entry.filename.replace("\\", "/")
        # Python 3.12 and later take `filename` from Info-ZIP's Unicode field, where there is one.
        is_declared = entry.flag_bits & _UTF8_NAME or entry.filename != entry.orig_filename
        member = None if name.endswith("/") else _zip_member(entry)
        index.add(name if is_declared else entry.filename.encode("cp437"), member)
    return index


def _is_last_part(file: BinaryIO) -> bool:
    """The record at a zip's end has the number of its part, from 0. Zip64 may put the highest number there."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_END))
    _, mark, record = file.read().rpartition(_END_OF_ZIP)
    is_at_end = len(record) == 18 + int.from_bytes(record[16:18], "little")  # Its last field is a comment's length.
    return bool(mark) and is_at_end and 0 < int.from_bytes(record[:2], "little") < 0xFFFF


def _zip_member(entry: zipfile.ZipInfo) -> ArchiveMember:
    problem = None
    if stat.S_ISLNK(entry.external_attr >> 16):
        problem = _NOT_A_FILE
    elif entry.flag_bits & _ENCRYPTED:
        problem = "it is encrypted in its archive. Unpack the archive"
    elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        problem = "its archive compresses it by another method than deflate. Unpack the archive"
    deflated_size = entry.compress_size if entry.compress_type == zipfile.ZIP_DEFLATED else None
    return ArchiveMember(
        offset=entry.header_offset, size=entry.file_size, deflated_size=deflated_size, crc=entry.CRC, problem=problem
    )
