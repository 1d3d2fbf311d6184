"""The one place where a user's bytes become text."""

from dataclasses import dataclass

_USUAL = "windows-1252"
_PASS_FOR_UTF8 = ("utf", "iso2022")


@dataclass(frozen=True)
class Decoded:
    text: str
    """With no byte-order mark, and with `\\n` for every line ending."""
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
    # Python's csv module writes \r\r\n on Windows unless it is told otherwise, and DOS ends a file with \x1a.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    is_sure = name in (encoding or "utf-8", marked) or text.isascii()
    return Decoded(text.lstrip("\ufeff").removesuffix("\x1a"), None if is_sure else name)
