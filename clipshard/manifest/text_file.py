"""Reads a file of text in whichever encoding and line ending it was saved with."""

import re

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.table import Origin
from clipshard.storage.encoding import decode_text

_OTHER_FILES = (
    (b"PK\x03\x04", "a spreadsheet or a zip archive. Save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip. Unpack it first"),
)
_ADVICE = "save it as UTF-8, or name its encoding with --encoding, such as cp1250 or shift_jis."


def read_bytes(path: str, what: str) -> bytes:
    """Return a file's contents. `what` is the setting that named it."""
    try:
        return storage.read(path)
    except FileNotFoundError:
        raise UsageError(f"{path}: there is no such file. Check {what}.") from None
    except IsADirectoryError:
        hint = " `clipshard scan` writes a manifest for a folder." if what == "--csv_path" else ""
        raise UsageError(f"{path} is not a regular file. Check {what}.{hint}") from None
    except PermissionError:
        raise UsageError(f"{path}: this user may not read it. Check its permissions.") from None


def decode(data: bytes, origin: Origin, encoding: str | None = None) -> str:
    """Return the text, with no byte-order mark and with `\\n` for every line ending."""
    for magic, kind in _OTHER_FILES:
        if data.startswith(magic):
            raise UsageError(f"{origin.name} is {kind}.")
    try:
        decoded = decode_text(data, encoding)
    except UnicodeError as error:
        raise UsageError(f"{origin.name} can't be read as text: {error}. To mend that, {_ADVICE}") from None
    if decoded.guess and (word := re.search(r"[^\0-\x7f]{1,20}", decoded.text)):
        line = decoded.text.count("\n", 0, word.start()) + 1
        origin.encoding_doubt = (
            f"{origin.at(line)}: this is {'valid' if encoding else 'not'} UTF-8, so it was read as {decoded.guess}, "
            f"which gives {word[0]!r}. If that is wrong, {'convert it to UTF-8.' if encoding else _ADVICE}"
        )
    return decoded.text
