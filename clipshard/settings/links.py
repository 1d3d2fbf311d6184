"""The settings of downloads."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.settings.field import exact, optional, path, setting, whole


def _local_folder(value: Any) -> str:
    if "://" in path(value):
        raise ValueError("a local folder")
    return path(value)


@dataclass(frozen=True, kw_only=True)
class LinkSettings:
    """Links"""

    download_cache: str | None = setting(
        None,
        optional(_local_folder),
        "A local folder that keeps downloads. Unset, each is deleted after use.",
    )
    max_downloads: int = setting(48, whole(1, 1024), "The most links that one process downloads at once.")
    max_downloads_per_host: int = setting(
        32, whole(1, 1024), "The most links that one process downloads from any one host at once."
    )
    download_disk_mb: int = setting(
        10_000,
        whole(1),
        "The most megabytes that one process keeps on disk for downloads. Further downloads wait for room.",
    )
    download_pause: Fraction | None = setting(
        None,
        optional(exact("a number of seconds from 0 to 86400", lambda number: 0 <= number <= 86400)),
        "Seconds between the starts of two links on one host. Unset, it is 12 for YouTube and 0 for other hosts.",
    )
    max_host_failures: int = setting(
        20, whole(8), "After so many of a host's links have failed in a row, most of its other links fail untried."
    )
    download_timeout: Fraction = setting(
        Fraction(30),
        exact("a number of seconds from 0.001 to 86400", lambda number: Fraction(1, 1000) <= number <= 86400),
        "Seconds that a server may take to connect, or to send the next 64 kB.",
    )
    download_retries: int = setting(
        4, whole(0, 100), "How often to try a link again after a time-out, a lost connection, a 429 or a server error."
    )
    max_download_mb: int = setting(10_000, whole(1), "The largest download, in megabytes.")
