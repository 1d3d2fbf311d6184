"""Requests with the time-out, the retries and the limits. Errors give the cause alone, not the link."""

import dataclasses
import io
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import IO, TypeVar

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.links.answer import FIRST_BYTES, Answer, status_text
from clipshard.links.connection import Session, requesting
from clipshard.links.deadlines import PACE, paced
from clipshard.links.hosts import Host, host_of
from clipshard.links.quota import Share
from clipshard.settings.links import LinkSettings
from clipshard.storage.retry import TransientError, is_transient_status, retrying

T = TypeVar("T")

_PROGRESS = 1_000_000
"""A try that gains so many bytes for good is not counted as a failure."""
_LONGEST_IDLE = 10.0
"""A download that waits for room on the disk hangs up after so many seconds, before its server does."""


class _NoRoom(Exception):
    """The disk had no room in time for `size` bytes."""

    def __init__(self, size: int) -> None:
        self.size = size


@dataclasses.dataclass(frozen=True, repr=False)
class HttpRequest:
    """What to ask for."""

    url: str
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    method: str = "GET"
    data: bytes | None = None

    def ranged(self, first: int, last: int | str = "") -> "HttpRequest":
        return dataclasses.replace(self, headers={**self.headers, "Range": f"bytes={first}-{last}"})


class Client:
    """The requests for one video."""

    def __init__(self, settings: LinkSettings, share: Share | None = None) -> None:
        """Saving a whole file needs a `share` of the disk."""
        self.session = Session()
        self.saved = 0
        """Bytes that count against the size limit so far."""
        self.copies = 1
        """How many times each of those bytes may be on the disk at once."""
        self._settings, self._share = settings, share

    def probe(self, link: str) -> Answer:
        """Ask for the first bytes alone. A link that is signed for GET refuses HEAD."""

        def ask(request: HttpRequest) -> Answer:
            with self._open(request) as (answer, _):
                return answer

        answer = self._retrying(partial(ask, HttpRequest(link).ranged(0, FIRST_BYTES - 1)))
        if answer.status in (400, 416, 501):  # An empty file has no first byte, and some servers no ranges.
            answer = self._retrying(partial(ask, HttpRequest(link)))
        return answer.checked()

    def read(self, link: str, pinned: Answer, offset: int, length: int) -> bytes:
        """Return a stretch of the very file that `pinned` describes."""
        data = io.BytesIO()

        def ask() -> None:
            start = offset + data.tell()
            with self._open(HttpRequest(link).ranged(start, offset + length - 1)) as (answer, body):
                if answer.status == 416 or answer.checked().validators != pinned.validators:
                    raise VideoError(Reason.DOWNLOAD_FAILED, "the file changed while it was being read")
                if answer.offset != start or not answer.first_bytes:
                    raise TransientError("the server sent other bytes than those asked for")
                for chunk in body:
                    data.write(chunk[: length - data.tell()])
                    if data.tell() == length:
                        return

        while data.tell() < length:  # Some servers cap the length of a range.
            self._retrying(ask)
        return data.getvalue()

    def save(self, request: HttpRequest, file: IO[bytes], wanted: Callable[[Answer], float]) -> Answer:
        """Write the body to `file`, or about the first `wanted(answer)` bytes of it, whatever the status."""
        resumable: Answer | None = None
        furthest = 0

        def attempt() -> Answer:
            nonlocal resumable
            start = file.tell() if resumable and file.tell() != resumable.size else 0
            with self._open(request.ranged(start) if start else request) as (answer, body):
                if start and resumable and answer.status in (206, 416):
                    if (answer.offset, answer.validators) != (start, resumable.validators):
                        resumable = None
                        raise TransientError("the file changed during the download")
                    answer = resumable
                else:
                    file.seek(0)
                    file.truncate()
                    can_resume = answer.status == 200 and answer.strong_etag and answer.size
                    resumable = answer if can_resume and request.method == "GET" else None
                self._copy(answer, body, file, wanted(answer))
                if resumable and file.tell() < min(resumable.size or 0, wanted(answer)):
                    raise TransientError("the answer was cut off")
                return answer

        def counted_attempt() -> Answer:
            nonlocal furthest
            try:
                return attempt()
            except TransientError as fault:
                fault.made_progress = resumable is not None and file.tell() >= furthest + _PROGRESS
                furthest = max(furthest, file.tell())
                raise

        while True:
            try:
                answer = self._retrying(counted_attempt)
            except _NoRoom as wait:
                assert self._share
                self._share.reserve(wait.size)
            else:
                self.saved += file.tell()
                return answer

    def _copy(self, answer: Answer, body: Iterator[bytes], file: IO[bytes], wanted: float) -> None:
        if wanted == math.inf:
            self._check_size(answer.size or 0, alone=answer.status == 206)
            self._reserve(answer.size or 0, alone=answer.status == 206)
        for chunk in body:
            self._check_size(file.tell() + len(chunk))
            if wanted == math.inf:
                self._reserve(file.tell() + len(chunk))
            file.write(chunk)
            heartbeat.still_waiting()
            if file.tell() >= wanted:
                return

    def _check_size(self, size: int, alone: bool = False) -> None:
        limit = self._settings.max_download_mb
        if size + (0 if alone else self.saved) > limit * 1_000_000:
            raise VideoError(Reason.TOO_LARGE, f"it is larger than max_download_mb ({limit:,} MB)")

    def _reserve(self, size: int, alone: bool = False) -> None:
        assert self._share
        needed = self.copies * (size + (0 if alone else self.saved))
        if not self._share.reserve(needed, _LONGEST_IDLE):
            raise _NoRoom(needed)

    @contextmanager
    def _open(self, request: HttpRequest) -> Iterator[tuple[Answer, Iterator[bytes]]]:
        """Make a request when its host allows, and tell the host how it went."""
        host = host_of(request.url, self._settings)
        with host.request(self):
            try:
                with self._send(request) as (answer, body):
                    yield answer, body
            except TransientError as fault:
                if host.is_doubtful and not fault.asks_to_slow_down and self._still_serves_others(host):
                    host.succeeded()
                raise
            except VideoError as error:
                if error.reason is not Reason.DOWNLOAD_FAILED:  # The file is missing or too large.
                    host.succeeded()
                raise
            host.succeeded(request.url if answer.status < 300 and request.method == "GET" else None)

    def _still_serves_others(self, host: Host) -> bool:
        if host.good_link:
            with suppress(TransientError, VideoError), self._send(HttpRequest(host.good_link)) as sent:
                return sent[0].status < 300
        return False

    @contextmanager
    def _send(self, request: HttpRequest) -> Iterator[tuple[Answer, Iterator[bytes]]]:
        timeout = float(self._settings.download_timeout)
        with (
            requesting(),
            self.session.request(
                request.method,
                request.url,
                headers=request.headers,
                data=request.data,
                stream=True,
                timeout=timeout,
            ) as response,
            paced(response.raw, timeout) as read,
        ):
            if is_transient_status(status := response.status_code):
                raise TransientError(status_text(status), response.headers.get("Retry-After"), status)
            first_bytes = b""
            while len(first_bytes) < FIRST_BYTES and (more := read(FIRST_BYTES - len(first_bytes))):
                first_bytes += more
            answer = Answer(response.url, status, response.headers, first_bytes)
            yield answer, chain([first_bytes], iter(partial(read, PACE), b""))

    def _retrying(self, action: Callable[[], T]) -> T:
        return retrying(action, self._settings.download_retries, partial(VideoError, Reason.DOWNLOAD_FAILED))
