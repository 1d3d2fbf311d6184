"""yt-dlp finds a page's video and walks its fragments, while our client makes every request."""

import contextvars
import logging
import math
import os
import tempfile
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.networking import Request as SiteRequest
from yt_dlp.networking import Response
from yt_dlp.networking.exceptions import HTTPError, RequestError, TransportError
from yt_dlp.postprocessor.ffmpeg import FFmpegPostProcessor
from yt_dlp.utils import UnsupportedError, sanitize_url
from yt_dlp.utils.networking import HTTPHeaderDict, clean_headers

from clipshard.errors import Reason, StorageError, VideoError
from clipshard.links.address import redact, scrub, with_login_of, without_login
from clipshard.links.answer import Answer, status_text
from clipshard.links.client import Client, HttpRequest
from clipshard.links.connection import causes_of
from clipshard.links.formats import Needs, choose
from clipshard.links.merge import DISK_FAULTS, merge

_LARGEST_PAGE = 64_000_000
_IN_MEMORY = 16_000_000


class _Messages:
    """yt-dlp's logger. Its warnings show under `verbose`, and its errors come as exceptions too."""

    def __init__(self, link: str) -> None:
        self._link = link

    def warning(self, message: str) -> None:
        if "generic information extractor" not in message:
            logging.getLogger("yt_dlp").info("%s: %s", redact(self._link), scrub(message, self._link))

    def debug(self, message: str) -> None:
        pass

    error = debug


class PageDownloader(YoutubeDL):  # type: ignore[misc]
    """Downloads one video. Used as a library, yt-dlp reads no config file."""

    def __init__(self, link: str, client: Client, needs: Needs, folder: str) -> None:
        self._link, self._client, self._needs, self._folder = link, client, needs, folder
        self._found_video = False
        super().__init__(
            {
                "logger": _Messages(link),
                "quiet": True,
                "noprogress": True,
                "color": "never",
                "cachedir": False,
                "noplaylist": True,
                "extract_flat": "in_playlist",
                "playlist_items": "1:2",
                "format": lambda context: context["formats"][-1:],
                "format_sort": needs.order,
                "check_formats": False,
                "hls_prefer_native": True,
                "ffmpeg_location": os.path.join(folder, "no-ffmpeg"),
                "skip_unavailable_fragments": False,
                "retries": 0,
                "fragment_retries": 0,
                "extractor_retries": 0,
            }
        )
        client.session.cookies = self.cookiejar

    def save_video(self) -> str:
        """Return the path of the page's video."""
        try:
            with self:
                return contextvars.copy_context().run(self._save_video)
        except (VideoError, StorageError):
            raise
        except Exception as error:  # noqa: BLE001 - A site that has changed makes its extractor raise anything.
            raise self._translated(error) from None

    def _save_video(self) -> str:
        # The HLS downloader looks here, not at the options, for an ffmpeg that would bypass our client.
        FFmpegPostProcessor._ffmpeg_location.set(self.params["ffmpeg_location"])
        video = self._only_video()
        self._found_video, self._client.saved = True, 0
        self._client.copies = 2  # yt-dlp copies each answer to a file of its own, and merging copies those.
        paths = []
        for number, chosen in enumerate(choose(video.get("formats") or [video], self._needs)):
            paths.append(os.path.join(self._folder, f"format-{number}"))
            own = {key: video[key] for key in ("id", "title", "extractor_key") if key in video}
            self.dl(paths[-1], own | chosen)
            if not os.path.isfile(paths[-1]):
                raise VideoError(Reason.DOWNLOAD_FAILED, "yt-dlp could not download the video")
        return merge(paths[0], paths[1]) if len(paths) > 1 else paths[0]

    def _only_video(self) -> dict[str, Any]:
        link = without_login(self._link)
        found: dict[str, Any] = self.extract_info(link, download=False) or {"entries": []}
        for _ in range(5):
            if "entries" in found:
                entries = [entry for entry in found["entries"] if entry]
                if len(entries) != 1:
                    many = "a playlist or several videos; list each by its own link"
                    raise VideoError(Reason.NOT_VIDEO, f"the page holds {many if entries else 'no video'}")
                found = entries[0]
            elif found.get("_type", "video") != "video":
                found = self.process_ie_result(found, download=False)
            elif found.get("is_live"):
                raise VideoError(Reason.NOT_VIDEO, "it is a live stream, which has no end")
            else:
                return found
        raise VideoError(Reason.NOT_VIDEO, "the page only leads to further pages")

    def urlopen(self, request: Any) -> Any:
        """Answer one of yt-dlp's requests, with a body that has already arrived whole."""
        request = SiteRequest(request) if isinstance(request, str) else request
        headers = HTTPHeaderDict(self.params["http_headers"], request.headers)
        clean_headers(headers)
        if "Referer" in headers:
            headers["Referer"] = redact(headers["Referer"])
        url = with_login_of(self._link, sanitize_url(request.url))
        ours = HttpRequest(url, dict(headers), request.method, request.data)
        body = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=self._folder)  # noqa: SIM115 - Response closes it.
        try:
            answer = self._client.save(ours, body, self._wanted)
        except VideoError as error:
            body.close()
            # Extractors go on without an optional request only after a TransportError or an HTTPError.
            kind = TransportError if error.reason is Reason.DOWNLOAD_FAILED else RequestError
            raise kind(error.detail) from error
        except OSError as error:
            raise self._disk_failed(error) from None
        body.seek(0)
        kept = {
            name: value
            for name, value in answer.headers.items()
            if not (answer.is_encoded and name.lower() in ("content-encoding", "content-length"))
        }
        response = Response(body, without_login(answer.url), kept, answer.status)
        if answer.status >= 300:
            raise HTTPError(response)
        return response

    def _wanted(self, answer: Answer) -> float:
        if self._found_video and answer.status < 300:
            return math.inf
        return 0 if answer.headers.get("Content-Type", "").startswith("video/") else _LARGEST_PAGE

    def _translated(self, error: Exception) -> Exception:
        causes = list(causes_of(error))
        for cause in causes:
            if isinstance(cause, VideoError | StorageError):
                return cause
            if isinstance(cause, HTTPError):
                gone = cause.status in (404, 410) and not self._found_video
                return VideoError(Reason.MISSING if gone else Reason.DOWNLOAD_FAILED, status_text(cause.status))
            if isinstance(cause, UnsupportedError):
                return VideoError(Reason.NOT_VIDEO, "it is a web page on which yt-dlp finds no video")
            if isinstance(cause, OSError) and cause.errno in DISK_FAULTS:
                return self._disk_failed(cause)
        said = next((cause.orig_msg for cause in causes if hasattr(cause, "orig_msg")), str(error))
        said = scrub(" ".join(said.removeprefix("ERROR:").split()), self._link)[:300] or type(error).__name__
        return VideoError(Reason.DOWNLOAD_FAILED, f"yt-dlp says: {said}")

    def _disk_failed(self, error: OSError) -> StorageError:
        return StorageError(f"Could not write to {self._folder}: {error.strerror}.")
