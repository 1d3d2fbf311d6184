"""Makes compressed bytes seekable."""

import os
import tempfile
import zlib
from contextlib import ExitStack
from typing import BinaryIO, cast

from clipshard.storage.backend import UnreadableError
from clipshard.storage.local import writing

DEFLATE = -zlib.MAX_WBITS
GZIP = 16 + zlib.MAX_WBITS

_CHUNK = 2**20
_IN_MEMORY = 32 * 2**20
_ANY_RATIO_BELOW = 256 * 2**20
_LARGEST_RATIO = 100
"""Video hardly compresses, so a large file that grows by more than this would only fill the disk."""


def inflate(packed: BinaryIO, wrapping: int, path: str, checksum: int | None = None) -> BinaryIO:
    """Return what `packed` holds, in memory or in a temporary file that has no name.

    A compressed stream can only be read from its start, and a decoder jumps about. `wrapping` is DEFLATE or GZIP, and
    `checksum` is the CRC-32 that the result must have.
    """
    most = max(_ANY_RATIO_BELOW, _LARGEST_RATIO * packed.seek(0, os.SEEK_END))
    packed.seek(0)
    inflater, found = zlib.decompressobj(wrapping), 0
    with ExitStack() as unless_returned:
        plain = unless_returned.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))
        while not inflater.eof:
            data = inflater.unconsumed_tail or packed.read(_CHUNK)
            try:
                chunk = inflater.decompress(data, _CHUNK)
            except zlib.error:
                break
            if not data and not chunk:
                break
            found = zlib.crc32(chunk, found)
            with writing(f"a temporary file in {tempfile.gettempdir()}"):
                plain.write(chunk)
            if plain.tell() > most:
                raise UnreadableError.at(path, f"it unpacks to more than {_LARGEST_RATIO} times its size")
        if not inflater.eof or checksum not in (None, found):
            raise UnreadableError.at(path, "its compressed data is damaged. Fetch it again")
        unless_returned.pop_all()
    plain.seek(0)
    return cast(BinaryIO, plain)
