"""Finds the frames in a folder of numbered images, such as `00001.jpg` or `frame_7.png`.

Planning uses this too, so it imports no decoder.
"""

import hashlib
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import islice

from clipshard import storage
from clipshard.errors import Reason, VideoError
from clipshard.media.image_numbers import Numbered, in_order, series_patterns
from clipshard.settings import Settings
from clipshard.storage.threads import parallel_map
from clipshard.text import some

_NUMBERED = re.compile(
    r"(?!\.).*?(?P<last>[0-9]+)[^0-9]*\."
    r"(?:(?P<usual>jpe?g|png|bmp|webp|tiff?)|jfif|p[bgpn]m|jp2|j2k|dpx|tga|avif|exr|heic|jxl)",
    re.IGNORECASE,
)
"""Hidden files, such as the `._00001.jpg` that macOS leaves, are no frames. The last three formats are among these so
that they get a true message."""


def numbered_images(names: Sequence[str]) -> list[str]:
    """Return the names that may be frames. Beside images of a usual format, the others are depth maps or the like."""
    matches = sorted(filter(None, map(_NUMBERED.fullmatch, names)), key=lambda match: int(match["last"]))
    return [match[0] for match in [match for match in matches if match["usual"]] or matches]


def _names(location: str) -> list[str]:
    try:
        return storage.names(location.rstrip("/"))
    except PermissionError as error:
        raise VideoError.of_path(location, error) from None


def _chosen(location: str, names: Sequence[str], settings: Settings) -> list[str]:
    def as_read(name: str) -> str:
        return storage.as_read(storage.join(location, name), settings.encoding).rpartition("/")[2]

    pattern = settings.image_pattern
    return numbered_images([name for name in names if pattern is None or fnmatchcase(as_read(name), pattern)])


def folder_version(location: str, settings: Settings) -> str | None:
    """Return a text that changes when any frame does, or None if this is no folder of numbered images."""
    names = _names(location)
    # A folder in which the pattern matches nothing is found all the same, and `image_series` says what is wrong.
    paths = [storage.join(location, name) for name in _chosen(location, names, settings) or numbered_images(names)]
    digest = hashlib.sha256()
    for path, version in zip(paths, parallel_map(_version, paths, location), strict=True):
        digest.update(ascii((path.rpartition("/")[2], version)).encode())
    return f"{len(paths)}:{digest.hexdigest()[:32]}" if paths else None


def _version(path: str) -> str | None:
    try:
        return storage.stat(path).version
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        return None  # The clips that need this image fail when they read it.


def image_series(location: str, settings: Settings) -> list[Numbered]:
    """Return the images in order. Raise VideoError if they are not one series."""
    names, pattern = _names(location), settings.image_pattern
    images = _chosen(location, names, settings)
    if images and (series := in_order(images)):
        return series
    if not images and not (pattern and numbered_images(names)):
        raise VideoError(Reason.NOT_VIDEO, "the folder has no numbered images.")
    patterns = list(islice(series_patterns([name for name in names if _NUMBERED.fullmatch(name)]), 3))
    if not images:
        cause = f"image_pattern {pattern!r} matches none of the folder's images, such as {numbered_images(names)[0]}"
    elif patterns:
        cause = f"the folder has more than one series of images: {some(images, 3)}"
    elif len({re.sub("[0-9]+", "", name.rpartition(".")[0]) for name in images}) == 1:
        cause = f"the folder has more than one series of images, or several numbers that change: {some(images, 3)}"
        raise VideoError(Reason.NOT_VIDEO, f"{cause}. Choose one with image_pattern, or number them plainly.")
    else:
        raise VideoError(Reason.NOT_VIDEO, f"the images' names give no order: {some(images, 3)}. Number them.")
    examples = f", such as {' or '.join(map(repr, patterns))}" if patterns else ""
    raise VideoError(Reason.NOT_VIDEO, f"{cause}. Choose one series with image_pattern{examples}.")
