"""Turns a listed path into the one that is opened and the one that is shown."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from clipshard import storage
from clipshard.links.address import is_link, redact
from clipshard.links.conceal import conceal as conceal_text
from clipshard.manifest.table import RowProblem
from clipshard.storage.extensions import MEDIA_EXTENSIONS
from clipshard.text import some


def looks_like_video(cell: str) -> bool:
    return is_link(cell) or cell.lower().endswith(MEDIA_EXTENSIONS)


def conceal(text: str) -> str:
    """Return `text` without the secrets of any link in it."""
    if "://" not in text:
        return text
    if is_link(text) and text.count("://") == 1:
        return redact(text)
    return conceal_text(text)


def quoted(text: str) -> str:
    """Return a cell as a message may show it."""
    text = conceal_text(conceal(text))
    return repr(text if len(text) <= 120 else f"{text[:120]}...")


def locate(listed: str) -> tuple[str, str]:
    """Return the path to record and the location to open."""
    if not listed:
        raise RowProblem("the path is empty.")
    if "\0" in listed:
        raise RowProblem(f"the path {quoted(listed)} holds a NUL character.")
    if "://" not in listed:
        path = listed.replace("\\", "/")
        return path, path
    if is_link(listed):
        if not _has_host(listed):
            raise RowProblem("the link has no valid host and port.")
        return redact(listed), listed
    if storage.scheme(listed) not in ("", "gs", "s3"):
        raise RowProblem(f"{quoted(listed)} is not a file, nor an http(s)://, gs:// or s3:// address.")
    path = listed.replace("\\", "/")
    if conceal(path) != path:
        raise RowProblem(f"the path {quoted(path)} has a link inside it. List the link alone.")
    return path, path


def _has_host(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def some_cells(cells: Iterable[str], most: int = 5) -> str:
    return some([conceal(cell)[:60] for cell in cells], most) or "none"
