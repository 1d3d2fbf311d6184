"""The one place where a user's bytes become text."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

_USUAL = "windows-1252"
_PASS_FOR_UTF8 = ("utf", "iso2022")


@dataclass(frozen=True)
class Decoded:
    text: str
    """With no byte-order mark, and with `\\n` for every line ending."""
    encoding: str
    guess: str | None = None
    """The encoding's name, if it is not the one that was expected, and no byte-order mark confirms it."""


def decode_text(data: bytes, encoding: str | None = None) -> Decoded:
    """Read `data` as its byte-order mark says, as UTF-8, or else as `encoding`. Raise UnicodeError if it is none."""
    from bs4.dammit import UnicodeDammit

    likely = [encoding] if encoding and encoding.startswith(_PASS_FOR_UTF8) else ["utf-8", encoding or _USUAL]
    found = UnicodeDammit(data, user_encodings=likely)
    text, name, marked = found.unicode_markup or "", found.original_encoding, found.detector.sniffed_encoding
    if text and (found.contains_replacement_characters or name not in (*likely, marked)):
        raise UnicodeError(f"it is neither UTF-8 nor {encoding or 'Windows-1252'}")
    if "\0" in text[:2]:
        raise UnicodeError("it has NUL characters, as UTF-16 does when it lacks its byte-order mark")
    is_sure = name in (encoding or "utf-8", marked) or text.isascii()
    return Decoded(
        _with_newlines(text).lstrip("\ufeff").removesuffix("\x1a"), name or "utf-8", None if is_sure else name
    )


def _with_newlines(text: str) -> str:
    # Python's csv module writes \r\r\n on Windows unless it is told otherwise, and DOS ends a file with \x1a.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def decode_blocks(file: BinaryIO, size: int, encoding: str | None = None) -> Iterator[Decoded]:
    """Yield a file's text in whole lines, about `size` bytes at a time. The first beyond ASCII sets the encoding."""
    block, rest, decoder, name, guess = file.read(size), "", None, "ascii", None
    is_first = True
    while block:
        following = file.read(size)
        sample = block if is_first else block.replace(b"\0", b" ", 4)  # Later NULs are padding.
        if decoder is None and not (block.isascii() and _may_be_ascii(sample, encoding)):
            # A block ends anywhere, so the library gets it up to a place where no character is cut.
            found = decode_text(_whole_characters(sample + following) if following else sample, encoding)
            decoder, name, guess = codecs.getincrementaldecoder(found.encoding)(), found.encoding, found.guess
        try:
            text = rest + (decoder.decode(block, not following) if decoder else block.decode())
        except UnicodeError:
            raise UnicodeError(f"it begins as {name}, and goes on in another encoding") from None
        end = max(map(text.rstrip("\r").rfind, "\r\n")) + 1 if following else len(text)
        text, rest, block, is_first = _with_newlines(text[:end]), text[end:], following, False
        yield Decoded(text if following else text.removesuffix("\x1a"), name, guess)


def _may_be_ascii(block: bytes, encoding: str | None) -> bool:
    return b"\0" not in block[:4] and not (encoding or "").startswith(_PASS_FOR_UTF8)


def _whole_characters(data: bytes) -> bytes:
    if b"\0" in data[:4] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data[:4]  # Its mark, or the lack of one, says all.
    return data[: max(map(data.rfind, (b"\n", b"\r"))) + 1 or None]
