"""Google Cloud Storage, on Google's own client."""

import http.client
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import google.auth
import requests
import urllib3
from google.api_core import exceptions as api_errors
from google.auth import exceptions as auth_errors
from google.auth import impersonated_credentials
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client

from clipshard.errors import StorageError, UsageError
from clipshard.storage.backend import FileInfo
from clipshard.storage.buckets import CONNECTIONS, TIMEOUT, UPLOAD_PART, BadRequest, ObjectInfo, Refusal
from clipshard.storage.retry import TransientError, is_transient_status

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_ONCE = {"retry": None, "timeout": TIMEOUT}
_NETWORK = (
    ConnectionError,
    TimeoutError,
    http.client.HTTPException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    auth_errors.TransportError,
)
_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"


def _credentials(options: Mapping[str, str]) -> Any:
    if os.environ.get("STORAGE_EMULATOR_HOST") or options.get("no_auth", "").lower() == "true":
        return AnonymousCredentials()
    accounts = options.get("impersonate_service_account")
    try:
        credentials, _ = google.auth.default(scopes=_SCOPES)
    except auth_errors.GoogleAuthError as error:
        if accounts or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise StorageError(f"Could not load Google credentials: {error.args[0]}") from None
        return AnonymousCredentials()  # As Beam does. Public buckets need no more.
    if not accounts:
        return credentials
    *delegates, target = accounts.split(",")
    return impersonated_credentials.Credentials(credentials, target, _SCOPES, delegates)


class Gcs:
    """The `Service` behind `gs://`."""

    delete_batch = 1  # A batch request is billed and limited as its parts are, and hides which one failed.
    deletes_a_second = 200  # A new bucket takes about 1,000 writes a second.

    def __init__(self, options: Mapping[str, str]) -> None:
        credentials = _credentials(options)
        self._anonymous = isinstance(credentials, AnonymousCredentials)
        universe = os.environ.get("GOOGLE_CLOUD_UNIVERSE_DOMAIN") or credentials.universe_domain
        self._client = Client(
            project=options.get("project"),
            credentials=credentials,
            client_options=None if universe == "googleapis.com" else {"universe_domain": universe},
        )
        self._payer = None
        if options.get("requester_pays", "").lower() == "true":
            self._payer = options.get("project")
            if not self._payer:
                raise UsageError("On Cloud Storage, --requester_pays needs --project, the project that is billed.")
        for adapter in self._client._http.adapters.values():  # The client has no option for its pool of 10.
            adapter.init_poolmanager(CONNECTIONS, CONNECTIONS)

    def translate(self, error: Exception) -> Exception | None:
        if isinstance(error, _NETWORK) or type(error).__name__ == "DataCorruption":  # Its module has moved.
            return TransientError(f"the transfer failed ({error})")
        if isinstance(error, api_errors.GoogleAPICallError):
            status = int(error.code or 0)
            said = f"Cloud Storage answered {status} ({_message(error)})"
            if status == 404:
                return FileNotFoundError()
            if is_transient_status(status):
                return TransientError(said, getattr(error.response, "headers", {}).get("Retry-After"))
            if status == 400 and "requester pays" in said.lower():
                return Refusal(f"{said}. To pay for the requests, pass --requester_pays and --project")
            if status == 400:
                return BadRequest(said)
            return self._denied(said) if status in (401, 403) else Refusal(said)
        if isinstance(error, auth_errors.GoogleAuthError):
            if self._anonymous:  # The client meets a 401 by trying to refresh them.
                return self._denied("Cloud Storage answered 401")
            said = f"Google's credentials could not be refreshed ({error.args[0]})"
            return TransientError(said) if error.retryable else Refusal(f"{said}. {_LOG_IN}")
        return Refusal(str(error)) if isinstance(error, ValueError) else None

    def _denied(self, said: str) -> Refusal:
        if self._anonymous:
            return Refusal(f"access is denied without credentials: {said}. {_LOG_IN}")
        return Refusal(f"access is denied: {said}. Check the account's roles on the bucket")

    def head(self, bucket: str, key: str) -> ObjectInfo:
        blob = self._blob(bucket, key)
        blob.reload(**_ONCE)
        # The etag also changes with the storage class or a label, which leave the video as it is.
        return ObjectInfo(
            FileInfo(blob.size, f"{blob.size}:{blob.generation}"), str(blob.generation), blob.content_encoding
        )

    def get(self, bucket: str, key: str, offset: int, length: int | None, pin: str | None) -> bytes:
        blob = self._blob(bucket, key, int(pin) if pin else None)
        span = {
            "start": offset,
            "end": length and offset + length - 1,
            "checksum": None,
            "raw_download": True,
        }
        try:
            return bytes(blob.download_as_bytes(**(span if offset or length else {}), **_ONCE))
        except api_errors.RequestRangeNotSatisfiable:
            return b""

    def put(self, bucket: str, key: str, data: bytes) -> None:
        self._blob(bucket, key).upload_from_string(data, "application/octet-stream", checksum="crc32c", **_ONCE)

    def upload(self, bucket: str, key: str, file: IO[bytes]) -> None:
        blob = self._blob(bucket, key)
        blob.chunk_size = UPLOAD_PART
        blob.upload_from_file(file, content_type="application/octet-stream", checksum="crc32c", **_ONCE)

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        source, target, token = self._blob(bucket, key), self._blob(to_bucket, to_key), None
        while token := target.rewrite(source, token, **_ONCE)[0]:  # A large object takes several calls.
            pass

    def delete(self, bucket: str, keys: list[str]) -> None:
        for key in keys:
            with suppress(api_errors.NotFound):
                self._blob(bucket, key).delete(**_ONCE)

    def page(self, bucket: str, prefix: str, deep: bool, token: str | None, most: int) -> tuple[list[str], str | None]:
        listing = self._client.list_blobs(
            self._bucket(bucket),
            prefix=prefix,
            delimiter=None if deep else "/",
            page_token=token,
            page_size=most,
            fields="items(name),prefixes,nextPageToken",
            **_ONCE,
        )
        page = next(listing.pages)
        return [*(blob.name for blob in page), *page.prefixes], listing.next_page_token

    def _bucket(self, name: str) -> Any:
        return self._client.bucket(name, user_project=self._payer)

    def _blob(self, bucket: str, key: str, generation: int | None = None) -> Any:
        return self._bucket(bucket).blob(key, generation=generation)


def _message(error: Any) -> str:
    """Return the service's own words, without the request that the client puts before them."""
    try:
        return str(error.response.json()["error"]["message"])
    except (AttributeError, KeyError, TypeError, ValueError):
        return str(getattr(error.response, "text", ""))[:300].strip() or type(error).__name__
