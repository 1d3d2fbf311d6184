"""HTTP connections that keep links out of logs and errors."""

import http.client
import logging
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

from clipshard.errors import Reason, VideoError
from clipshard.links.deadlines import headers_within
from clipshard.storage.retry import TransientError

_requesting = ContextVar("requesting", default=False)


class _PromptAdapter(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:  # type: ignore[override]
        # One time-out is for connecting, and one for the headers.
        return headers_within(2 * options["timeout"], partial(super().send, request, **options))


@cache
def _adapter() -> HTTPAdapter:
    return _PromptAdapter(pool_connections=32, pool_maxsize=32)


os.register_at_fork(after_in_child=_adapter.cache_clear)  # A loader's workers can't share connections.


class Session(requests.Session):
    """One link's cookies and login, on the connections that the whole process shares."""

    def __init__(self) -> None:
        super().__init__()
        self.max_redirects = 10
        self.headers.update({"User-Agent": "clipshard", "Accept-Encoding": "identity"})
        self.auth = _log_in  # Unset, requests would send ~/.netrc's default password to any host.
        self.hooks["response"].append(_skip_redirect_body)

    def get_adapter(self, url: str) -> HTTPAdapter:
        if not url.lower().startswith(("http://", "https://")):
            raise _failed("it leads to an address that is not http or https")
        return _adapter()

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)
        _log_in(prepared_request)


def _log_in(request: requests.PreparedRequest) -> requests.PreparedRequest:
    parts = urlsplit(request.url or "")
    if parts.username or parts.password:
        HTTPBasicAuth(unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or ""))(request)
    return request


def _skip_redirect_body(response: requests.Response, **_: Any) -> None:
    """requests would read it into memory, however long it is."""
    if response.is_redirect:
        response.close()


def _outside_our_requests(record: logging.LogRecord) -> bool:
    return not _requesting.get()


for _name in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_name}").addFilter(_outside_our_requests)


@contextmanager
def requesting() -> Iterator[None]:
    """Mute urllib3's logs in this thread, and put its errors and requests' in words that hold no link."""
    token = _requesting.set(True)
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise _translated(error) from None
    finally:
        _requesting.reset(token)


def _translated(error: Exception) -> Exception:
    if isinstance(error, requests.TooManyRedirects):
        return _failed("it redirects too many times")
    if isinstance(error, requests.exceptions.InvalidSchema):
        return _failed("a SOCKS proxy is set, which needs: pip install PySocks")
    if isinstance(error, ValueError):
        return _failed("it is not a valid link, or leads to one that is not")
    causes = list(causes_of(error))
    via = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _failed(f"{via}the certificate is not trusted ({cause.verify_message})")
        if isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_NONAME:
            return _failed(f"{via}there is no such host")
        if isinstance(cause, TimeoutError):
            return TransientError(f"{via}the server was slower than download_timeout allows")
        if isinstance(cause, http.client.IncompleteRead | requests.exceptions.ChunkedEncodingError):
            return TransientError("the answer was cut off")
        if isinstance(cause, OSError) and cause.strerror:
            return TransientError(f"{via}{cause.strerror}")
    return TransientError(f"{via}the connection broke ({type(causes[-1]).__name__})")


def _failed(cause: str) -> VideoError:
    return VideoError(Reason.DOWNLOAD_FAILED, cause)


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        named = getattr(error, "cause", None)
        error = named if isinstance(named, BaseException) else error.__cause__ or error.__context__
