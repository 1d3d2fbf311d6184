"""Reads TFRecord framing, and checks its checksums. Beam's sink does the writing."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, TypeVar

import google_crc32c
import numpy as np

from clipshard.errors import DatasetError

Bytes = TypeVar("Bytes", bytes, memoryview)

HEADER, FOOTER = 12, 4
"""Bytes before a record (its length, and that length's checksum) and after it (its own checksum)."""


def checksum(data: bytes | memoryview) -> int:
    """Return the masked CRC-32C that TFRecord files store."""
    crc = int(google_crc32c.value(np.frombuffer(data, np.uint8)))  # Not all of its versions take a memoryview.
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _length(header: bytes | memoryview, where: str) -> int:
    if len(header) < HEADER:
        raise DatasetError(f"{where} is cut short.")
    length, stored = struct.unpack("<QI", header)
    if stored != checksum(header[:8]):
        raise DatasetError(f"{where} is damaged: its length fails its checksum.")
    return int(length)


def _checked(record: Bytes, footer: Bytes, where: str) -> Bytes:
    if len(footer) < FOOTER:
        raise DatasetError(f"{where} is cut short.")
    if int.from_bytes(footer, "little") != checksum(record):
        raise DatasetError(f"{where} is damaged: it fails its checksum.")
    return record


def unframe(framed: Bytes, where: str, expected: int) -> Bytes:
    """Return the record in `framed`, which must have the checksum `expected`. `where` names it in errors."""
    end = HEADER + _length(framed[:HEADER], where)
    footer = framed[end : end + FOOTER]
    record = _checked(framed[HEADER:end], footer, where)
    if int.from_bytes(footer, "little") != expected or len(framed) != end + FOOTER:
        raise DatasetError(f"{where} is not the record that the index lists.")
    return record


def read_records(file: BinaryIO, name: str) -> Iterator[bytes]:
    """Yield a file's records in order."""
    number = 0
    while header := file.read(HEADER):
        where = f"{name}, record {number}"
        yield _checked(file.read(_length(header, where)), file.read(FOOTER), where)
        number += 1
