"""Reads a file of text in whichever encoding and line ending it was saved with."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.table import Origin
from clipshard.storage.encoding import decode_blocks

_OTHER_FILES = (
    (b"PK\x03\x04", "a spreadsheet or a zip archive. Save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip. Unpack it first"),
)
_ADVICE = "save it as UTF-8, or name its encoding with --encoding, such as cp1250 or shift_jis."


@contextmanager
def opening(path: str, what: str) -> Iterator[None]:
    """Say why a file can't be had. `what` is the setting that named it."""
    try:
        yield
    except FileNotFoundError:
        raise UsageError(f"{path}: there is no such file. Check {what}.") from None
    except IsADirectoryError:
        hint = " `clipshard scan` writes a manifest for a folder." if what == "--csv_path" else ""
        raise UsageError(f"{path} is not a regular file. Check {what}.{hint}") from None
    except PermissionError:
        raise UsageError(f"{path}: this user may not read it. Check its permissions.") from None


def read_bytes(path: str, what: str) -> bytes:
    with opening(path, what):
        return storage.read(path)


def decode(data: bytes, origin: Origin, encoding: str | None = None) -> str:
    """Return the text, with no byte-order mark and with `\\n` for every line ending."""
    return "".join(texts(io.BytesIO(data), len(data), origin, encoding))


def texts(file: BinaryIO, size: int, origin: Origin, encoding: str | None) -> Iterator[str]:
    """Yield that text in whole lines, about `size` bytes at a time."""
    start, lines = file.read(4), 0
    for magic, kind in _OTHER_FILES:
        if start.startswith(magic):
            raise UsageError(f"{origin.name} is {kind}.")
    file.seek(0)
    try:
        for decoded in decode_blocks(file, size, encoding):
            text = decoded.text if lines else decoded.text.lstrip("\ufeff")
            if decoded.guess and not origin.encoding_doubt and (word := re.search(r"[^\0-\x7f]{1,20}", text)):
                line = lines + text.count("\n", 0, word.start()) + 1
                origin.encoding_doubt = (
                    f"{origin.at(line)}: this is {'valid' if encoding else 'not'} UTF-8, so it was read as "
                    f"{decoded.guess}, which gives {word[0]!r}. If that is wrong, "
                    f"{'convert it to UTF-8.' if encoding else _ADVICE}"
                )
            lines += text.count("\n")
            yield text
    except UnicodeError as error:
        where = f" after line {lines:,}" if lines else ""
        raise UsageError(f"{origin.name} can't be read as text{where}: {error}. To mend that, {_ADVICE}") from None
