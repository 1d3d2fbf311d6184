"""What a server says about a link: its status, size, validators and first bytes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import responses

from clipshard.errors import Reason, VideoError
from clipshard.links.address import digest, identity

FIRST_BYTES = 4096

_HINTS = {
    401: "; the link needs a user name and password, or has wrong ones",
    403: "; if the link is signed, it may have expired",
}


def status_text(status: int) -> str:
    """Name a status. The server's own phrase could repeat the link."""
    return f"the server answered {status} {responses.get(status, '')}".strip() + _HINTS.get(status, "")


@dataclass(frozen=True)
class Answer:
    """One response, after redirects."""

    url: str = field(repr=False)
    status: int
    headers: Mapping[str, str] = field(repr=False)
    first_bytes: bytes = field(default=b"", repr=False)
    """The body's first `FIRST_BYTES`."""

    def checked(self) -> "Answer":
        """Return this answer, if it brings the video or the page."""
        if self.status not in (200, 203, 206):
            reason = Reason.MISSING if self.status in (404, 410) else Reason.DOWNLOAD_FAILED
            raise VideoError(reason, status_text(self.status))
        return self

    @property
    def is_encoded(self) -> bool:
        return self.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate", "br", "zstd")

    @property
    def offset(self) -> int | None:
        """Where in the file the body starts, or None if a partial answer does not say."""
        return self._number("Content-Range", r"bytes[ =](\d{1,19})-.*") if self.status == 206 else 0

    @property
    def size(self) -> int | None:
        """The whole file's size, if the server tells."""
        if self.is_encoded:
            return None
        if self.status == 206:
            return self._number("Content-Range", r".*/(\d{1,19})")
        return self._number("Content-Length", r"(\d{1,19})")

    @property
    def strong_etag(self) -> str | None:
        etag = self.headers.get("ETag", "")
        return etag if etag and not etag.startswith("W/") else None

    @property
    def validators(self) -> tuple[int | None, str | None, str | None]:
        return self.size, self.headers.get("ETag"), self.headers.get("Last-Modified")

    @property
    def is_page(self) -> bool:
        """Judged by the bytes: servers call videos text/html, and pages anything."""
        start = self.first_bytes.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
        claimed = "html" in self.headers.get("Content-Type", "").lower()
        return start.startswith(b"<") and (claimed or b"<html" in start or b"<!doctype html" in start)

    def version(self, link: str) -> str:
        """Return the file's version. Only a strong etag vouches that a link signed anew is the same file."""
        # An etag need only be unique to one address, and is often made of the size and the time. So the
        # first bytes count too.
        return digest(*self.validators, self.first_bytes, None if self.strong_etag else identity(link))

    def _number(self, header: str, pattern: str) -> int | None:
        match = re.fullmatch(pattern, self.headers.get(header, "").strip())
        return int(match[1]) if match else None
