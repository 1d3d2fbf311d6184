"""Opens the videos that users name, for the readers that decode in process."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from clipshard import storage
from clipshard.errors import Reason, UsageError, VideoError
from clipshard.links import download
from clipshard.links.address import is_link, redact
from clipshard.manifest.locate import find
from clipshard.manifest.numbers import NumberReader
from clipshard.manifest.table import RowProblem
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding.clips import open_decoder
from clipshard.media.decoding.interface import Decoder
from clipshard.media.image_folder import ImageFolder, is_image_folder, open_folder
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Span
from clipshard.settings import SPECS, Settings
from clipshard.settings.config import Config, resolve
from clipshard.settings.field import specs
from clipshard.settings.links import LinkSettings

Time = float | str | None
Opened = VideoFile | ImageFolder

_FOR_ANY_VIDEO = {
    *(
        "short_side",
        "center_crop",
        "size",
        "size_buckets",
        "max_pixels",
        "size_multiple",
        "interpolation",
        "square_pixels",
    ),
    *("decoder", "video_filter", "max_frame_pixels", "image_rate", "image_pattern", "encoding", *specs(LinkSettings)),
}


def settings_for(reader: str, config: Config, keywords: Mapping[str, Any], also: Collection[str] = ()) -> Settings:
    """Return the settings for frames alone, and refuse a keyword that `reader` would ignore."""
    for name in keywords:
        if name in SPECS and name not in _FOR_ANY_VIDEO and name not in also:
            raise UsageError(f"The setting {name} has no effect on {reader}.")
    return resolve(config, {**keywords, "decode_audio": False})


def renderer_for(settings: Settings) -> Renderer:
    return Renderer(settings.interpolation, settings.scales_like_opencv)


def location_of(video: str | os.PathLike[str]) -> str:
    name = os.fspath(video)
    return name if is_link(name) else storage.absolute(os.path.expanduser(name))


def shown(location: str) -> str:
    return redact(location) if is_link(location) else location


def span_of(start: Time, end: Time, location: str) -> Span:
    """Return the span between two times in seconds or `H:MM:SS`."""
    times = NumberReader(None, tuple)
    try:
        start_us = 0 if start is None else times.microseconds(str(start).strip(), "start")
        end_us = None if end is None else times.microseconds(str(end).strip(), "end")
    except RowProblem as problem:
        raise UsageError(f"{shown(location)}: {problem}") from None
    if end_us is not None and end_us <= start_us:
        raise UsageError(f"{shown(location)}: end {end!r} is not after start {start or 0!r}.")
    return Span.of(start_us, end_us)


def open_video(location: str, settings: Settings) -> Opened:
    """Open a path, or a link: through the cache if there is one, and else as a stream."""
    if not is_link(location):
        return _open_path(location, settings)
    if settings.download_cache is None:
        return VideoFile(download.stream(location, settings))
    with download.fetch(location, settings) as path:
        return VideoFile.open(path)


def _open_path(location: str, settings: Settings) -> Opened:
    try:
        return VideoFile.open(location)
    except VideoError as error:
        if error.reason not in (Reason.MISSING, Reason.UNREADABLE):
            raise
    found, _ = find(location, settings)
    return open_folder(found, settings) if is_image_folder(found, settings) else VideoFile.open(found)


def decoding(video: Opened, settings: Settings) -> closing[Decoder]:
    return closing(video if isinstance(video, ImageFolder) else open_decoder(video, settings))


@contextmanager
def naming(location: str) -> Iterator[None]:
    """Make a VideoError say which video it is about."""
    try:
        yield
    except VideoError as error:
        if shown(location) in error.detail:
            raise
        raise VideoError(error.reason, f"{shown(location)}: {error.detail}") from None
