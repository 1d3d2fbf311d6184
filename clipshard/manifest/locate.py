"""Finds the videos that rows name."""

import os
import posixpath
import unicodedata
from contextlib import suppress

from clipshard import storage
from clipshard.errors import Reason, UsageError, VideoError
from clipshard.links import download
from clipshard.links.address import is_link
from clipshard.links.locations import under
from clipshard.manifest.files import home, shown
from clipshard.manifest.read import Lists
from clipshard.manifest.survey import Listing
from clipshard.media.image_series import folder_version
from clipshard.settings import Settings
from clipshard.storage.backend import UnreadableError
from clipshard.storage.extensions import MEDIA_EXTENSIONS
from clipshard.storage.threads import parallel_map

_EXTENSIONS = (*MEDIA_EXTENSIONS, ".MP4", ".MOV", ".AVI")


def find(location: str, settings: Settings) -> tuple[str, str]:
    """Return where a video is and its version, or raise VideoError."""
    if is_link(location):
        return location, download.version(location, settings)
    try:
        return location, storage.stat(location).version
    except OSError as error:
        if isinstance(error, PermissionError):
            raise VideoError.of_path(location, error) from None
        others = _other_spellings(location, settings.encoding) if isinstance(error, FileNotFoundError) else []
        for spelling in others:
            if storage.exists(spelling):
                return spelling, storage.stat(spelling).version
        for folder in (location, *others) if settings.image_rate else ():
            if version := folder_version(folder, settings):
                return storage.join(folder, ""), version
        if settings.path_template:
            stem, extension = posixpath.splitext(location)
            for other in _EXTENSIONS:
                candidate = (stem if extension in _EXTENSIONS else location) + other
                for spelling in dict.fromkeys((candidate, storage.as_stored(candidate, settings.encoding))):
                    if storage.exists(spelling):
                        return spelling, storage.stat(spelling).version + other
        if isinstance(error, IsADirectoryError) and not settings.image_rate and folder_version(location, settings):
            raise VideoError(Reason.UNREADABLE, _needs_rate(location)) from None
        failure = VideoError.of_path(location, error)
        raise VideoError(failure.reason, failure.detail + _encoding_advice(location, settings)) from None


def _needs_rate(location: str) -> str:
    return f"{location} is a folder of numbered images. Set image_rate to how many of them make a second."


def _encoding_advice(location: str, settings: Settings) -> str:
    if location.isascii() or not storage.may_need_encoding(location, settings.encoding):
        return ""
    return " Its archive has names in another encoding. Set encoding to theirs, such as gbk or shift_jis."


def _other_spellings(location: str, encoding: str | None) -> list[str]:
    """Return the path as its archive has it, and with its accents composed and decomposed, from each folder on."""
    names = [] if location.isascii() else location.split("/")
    spellings = [
        "/".join([*names[:at], unicodedata.normalize(form, "/".join(names[at:]))])
        for form in ("NFC", "NFD")  # macOS writes the second.
        for at, name in enumerate(names)
        if not unicodedata.is_normalized(form, name)
    ]
    return [path for path in (storage.as_stored(location, encoding), *spellings) if path != location]


def choose_root(listing: Listing, lists: Lists, earlier: str | None = None) -> str:
    """Return the base of relative paths. Raise UsageError if there are no videos under it.

    `earlier` is the root that the published split was built from. Videos that are gone from there keep their records.
    """
    settings, listed, given = lists.settings, listing.first_paths, lists.settings.video_root_path
    roots = [storage.absolute(given)] if given else [home(settings.csv_path), *[os.getcwd()] * (not lists.has_folders)]
    roots = list(dict.fromkeys(roots))
    if not listed or is_link(roots[0]):
        return roots[0]

    def is_there(location: str) -> bool:
        try:
            find(location, settings)
        except VideoError as error:
            return isinstance(error.__context__, UnreadableError)
        return True

    if (
        lists.has_folders
        and not given
        and not is_there(under(roots[0])(listed[0]))
        and is_there(os.path.abspath(listed[0]))
    ):
        raise UsageError(
            f"{shown(settings.csv_path)}: {listed[0]} starts from the current folder, but the paths of lists in "
            "several folders start from their own. Set --video_root_path to the folder that they all start from."
        )
    # Lists often name many videos that could never be fetched, so the first rows don't have the last word.
    spread = listing.spread_paths[:: 1 + len(listing.spread_paths) // 64 if storage.scheme(roots[0]) else 1]
    for sample in (listed, spread):
        for root in roots:
            if any(parallel_map(is_there, map(under(root), sample), root)):
                return root
    if earlier is not None and any(posixpath.normpath(earlier) == posixpath.normpath(root) for root in roots):
        return earlier
    if not listing.is_mostly_relative:
        return roots[0]
    tried = " or ".join(under(root)(listed[0]) for root in roots)
    with suppress(VideoError):
        if not settings.image_rate and folder_version(folder := under(roots[0])(listed[0]), settings):
            raise UsageError(_needs_rate(folder))
    raise UsageError(
        f"{shown(settings.csv_path)}: no video was found under {' or '.join(roots)}. The first is not at {tried}. "
        "Set --video_root_path to the folder that the paths start from. If that is not the file's name, check how "
        f"the list is parted into columns.{_encoding_advice(under(roots[0])(listed[0]), settings)}"
    )
