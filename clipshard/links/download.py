"""Gets at the video behind a link. No error holds a link's secrets.

Call `version` and `fetch` from as many threads as you like: each waits for its turn under the limits of the process
(quota.py) and of the link's host (hosts.py).
"""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from clipshard.errors import Reason, StorageError, VideoError
from clipshard.links import pages
from clipshard.links.address import LARGEST, is_page_version, page_version, redact, video_suffix
from clipshard.links.answer import Answer
from clipshard.links.cache import CachedLink, scratch
from clipshard.links.formats import Needs, counts_source_pixels
from clipshard.links.hosts import host_of
from clipshard.links.quota import Share, quota_of
from clipshard.settings import Settings
from clipshard.storage import local
from clipshard.storage.ranged import open_ranged

if TYPE_CHECKING:
    from clipshard.links.client import Client

T = TypeVar("T")


def version(link: str, settings: Settings) -> str:
    """Return a text that changes when the video does, for the price of its first 4 kB at most."""
    if _is_known_page(link):
        return _page_version(link, settings)
    answer = _named(link, partial(_probe, link, settings))
    return _page_version(link, settings) if answer.is_page else answer.version(link)


def _page_version(link: str, settings: Settings) -> str:
    """A record that was made from a smaller picture has that one's size, and must not serve where the size counts."""
    return page_version(link) + (LARGEST if counts_source_pixels(settings) else "")


@contextmanager
def fetch(link: str, settings: Settings, version: str | None = None) -> Iterator[str]:
    """Yield the path of a local copy. Given no `version`, the cache serves its last one and asks nobody.

    Without a cache, the copy counts against the limits until the block ends. So a thread must not fetch inside a fetch.
    """
    if settings.download_cache is None:
        with ExitStack() as held:
            yield _named(link, partial(_download_in_turn, link, settings, version, tempfile.gettempdir(), held))[0]
        return
    cached = CachedLink(settings.download_cache, link, repr(Needs.of(settings)))
    if (path := cached.find(version)) is None:
        with cached.turn(), ExitStack() as held:
            if (path := cached.find(version)) is None:
                download = partial(_download_in_turn, link, settings, version, cached.scratch_parent, held)
                path = cached.add(*_named(link, download))
    yield path


def stream(link: str, settings: Settings) -> BinaryIO:
    """Return a seekable reader that fetches about what is read, or all of it if there are no ranges."""
    if not _is_known_page(link):
        client = _client(settings)
        answer = _named(link, partial(client.probe, link))
        if answer.status == 206 and answer.size is not None and not answer.is_page:
            return open_ranged(partial(_read, client, link, answer), answer.size)
    with fetch(link, settings) as path:
        return open(path, "rb")  # An open file outlives its name.


def _read(client: "Client", link: str, pinned: Answer, offset: int, length: int) -> bytes:
    return _named(link, partial(client.read, link, pinned, offset, length))


@contextmanager
def _turn(link: str, settings: Settings, held: ExitStack) -> Iterator[Share]:
    """Wait until the host and the process allow one more link. The process's share lasts as long as `held`."""
    host = host_of(link, settings)
    with host.visit():  # This comes first, so that links which wait for one host leave places for the other hosts.
        with host.starting():
            share = held.enter_context(quota_of(settings).share())
        yield share


def _probe(link: str, settings: Settings) -> Answer:
    with ExitStack() as held, _turn(link, settings, held):
        return _client(settings).probe(link)


def _download_in_turn(
    link: str, settings: Settings, version: str | None, parent: str, held: ExitStack
) -> tuple[str, str]:
    with _turn(link, settings, held) as share:
        return _download(link, settings, held.enter_context(scratch(parent)), version, share)


def _download(link: str, settings: Settings, folder: str, version: str | None, share: Share) -> tuple[str, str]:
    """Return the new file's path, and the version that it turned out to be."""
    from clipshard.links.client import HttpRequest

    if not is_page_version(version, link) and not _is_known_page(link):
        path = os.path.join(folder, "download" + video_suffix(link))
        with local.writing(path), open(path, "wb") as file:
            answer = _client(settings, share).save(HttpRequest(link), file, _wanted).checked()
            if answer.status == 206 and file.tell() != answer.size:
                raise VideoError(Reason.DOWNLOAD_FAILED, "the server sent only a part of the file")
        if not answer.is_page:
            return path, answer.version(link)
    # A log-in or error page in a file's place may well show some other video.
    if video_suffix(link) and not pages.is_known_site(link):
        raise VideoError(Reason.NOT_VIDEO, "the server sent a web page instead of the file")
    return pages.download(link, _client(settings, share), Needs.of(settings), folder), _page_version(link, settings)


def _wanted(answer: Answer) -> float:
    return 0 if answer.checked().is_page else math.inf


def _is_known_page(link: str) -> bool:
    return not video_suffix(link) and pages.is_known_site(link)


def _client(settings: Settings, share: Share | None = None) -> "Client":
    from clipshard.links.client import Client  # Builds without links do without requests.

    return Client(settings, share)


def _named(link: str, action: Callable[[], T]) -> T:
    """Return `action()`. Its errors gain the redacted link, and lose their chain, which may hold secrets."""
    failure: Exception
    try:
        return action()
    except VideoError as error:
        failure = VideoError(error.reason, f"Could not download {redact(link)}: {error.detail.rstrip('.')}.")
    except StorageError as error:
        failure = StorageError(str(error))
    raise failure
