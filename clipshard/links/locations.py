"""Puts relative paths under a root, which is a folder, a bucket or a link."""

import posixpath
from collections.abc import Callable
from urllib.parse import quote

from clipshard import storage
from clipshard.links.address import is_link


def is_relative(location: str) -> bool:
    return not (location[:1] == "/" or storage.scheme(location))


def under(root: str) -> Callable[[str], str]:
    """Return the function that puts a location under `root`, if it is relative."""
    base, mark, query = root.partition("?") if is_link(root) else (root, "", "")
    before, after = storage.join(base, "") if base else "", mark + query
    spell: Callable[[str], str] = quote if is_link(root) else posixpath.normpath if storage.scheme(root) else str
    return lambda location: before + spell(location) + after if is_relative(location) else location
