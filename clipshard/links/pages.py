"""Downloads the video on a web page, if yt-dlp is installed."""

import importlib.util
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from clipshard.errors import Reason, VideoError
from clipshard.links.formats import Needs

if TYPE_CHECKING:
    from clipshard.links.client import Client

_loading = threading.Lock()


def _installed() -> bool:
    return importlib.util.find_spec("yt_dlp") is not None


@cache
def _sites() -> list[Any]:
    from yt_dlp.extractor import gen_extractor_classes

    return [site for site in gen_extractor_classes() if site.ie_key() != "Generic"]


def is_known_site(link: str) -> bool:
    """Tell from the link alone whether yt-dlp has an extractor of its own for it."""
    if not _installed():
        return False
    with _loading:  # yt-dlp's modules import each other in circles, which two threads can't do at once.
        try:
            return any(site.suitable(link) for site in _sites())
        except ValueError:
            return False  # The link is malformed, as the request for it will say.


def download(link: str, client: "Client", needs: Needs, folder: str) -> str:
    """Download the page's one video into `folder`, and return its path."""
    if not _installed():
        raise VideoError(
            Reason.DOWNLOAD_FAILED,
            "it is a web page, which needs yt-dlp: pip install '.[yt-dlp]' in clipshard's checkout",
        )
    with _loading:
        from clipshard.links.ytdlp import PageDownloader

        downloader = PageDownloader(link, client, needs, folder)
    return downloader.save_video()
