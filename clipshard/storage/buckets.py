"""The `Backend` for buckets: all that Cloud Storage and S3 have in common."""

import errno
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO, BinaryIO, Protocol, TypeVar

from clipshard.errors import StorageError, UsageError
from clipshard.storage import retry
from clipshard.storage.backend import FileInfo, UnreadableError
from clipshard.storage.inflate import GZIP, inflate
from clipshard.storage.local import writing
from clipshard.storage.ranged import open_ranged
from clipshard.storage.retry import TransientError, retrying

T = TypeVar("T")

RETRIES = 7
TIMEOUT = 60.0
CONNECTIONS = 64
PAGE = 1000
UPLOAD_PART = 8 * 2**20
_DELETING_THREADS = 16
_HARMLESS_NAME = "clipshard-probe"


class Refusal(Exception):
    """A fault that another try would not mend. Its text says what to do."""


class BadRequest(Refusal):
    """HTTP 400, which may be about the object's name, or about the credentials or the bucket."""


class Archived(Refusal):
    """The object is in a storage class from which it must be restored before it can be read."""


@dataclass(frozen=True)
class ObjectInfo:
    """An object's size and version, and the generation or etag by which a read can insist on it."""

    info: FileInfo
    pin: str
    encoding: str | None = None
    """Its Content-Encoding."""


class Service(Protocol):
    """One try at each request, with the client's own exceptions."""

    delete_batch: int
    deletes_a_second: int
    """For one `delete_tree`. A build runs four at once, and stays under what a new bucket takes."""

    def translate(self, error: Exception) -> Exception | None:
        """Return a FileNotFoundError, TransientError or Refusal for the client's error; None for any other."""

    def head(self, bucket: str, key: str) -> ObjectInfo: ...

    def get(self, bucket: str, key: str, offset: int, length: int | None, pin: str | None) -> bytes:
        """Return no bytes past the end. If the version `pin` is gone, fail as for a missing object."""

    def put(self, bucket: str, key: str, data: bytes) -> None: ...

    def upload(self, bucket: str, key: str, file: IO[bytes]) -> None:
        """Put a file from where it stands to its end, in parts."""

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None: ...

    def delete(self, bucket: str, keys: list[str]) -> None:
        """Remove up to `delete_batch` objects, whether or not they are there."""

    def page(self, bucket: str, prefix: str, deep: bool, token: str | None, most: int) -> tuple[list[str], str | None]:
        """Return some keys under `prefix` (with folders, unless `deep`) and the next page's token."""


def _split(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    if not bucket:
        raise UsageError(f"{path} names no bucket.")
    return bucket, key


def _prefix(key: str) -> str:
    return key if not key or key.endswith("/") else key + "/"


class Buckets:
    """The `Backend` for one cloud's paths."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen_buckets: set[str] = set()

    def stat(self, path: str) -> FileInfo:
        return self._head(path).info

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        bucket, key = _split(path)
        if length == 0 or not key:
            self._head(path)
            return b""
        return self._call("read", path, lambda: self._service.get(bucket, key, offset, length, None))

    def open(self, path: str) -> BinaryIO:
        (bucket, key), head = _split(path), self._head(path)

        def get(offset: int, length: int) -> bytes:
            data = self._service.get(bucket, key, offset, length, head.pin)
            if len(data) != length:
                raise TransientError(f"got {len(data):,} bytes instead of {length:,}")
            return data

        def fetch(offset: int, length: int) -> bytes:
            try:
                return self._call("read", path, partial(get, offset, length))
            except FileNotFoundError:
                raise StorageError(f"{path} was replaced or removed while it was being read.") from None

        file = open_ranged(fetch, head.info.size)
        # A `.gz` file often gets that label as well, and its reader expects the compressed bytes.
        if head.encoding == "gzip" and not key.endswith(".gz"):
            with file:
                return inflate(file, GZIP, path)
        return file

    def write(self, path: str, data: bytes, durable: bool) -> None:
        self._put(path, lambda: self._service.put(*_split(path), data))

    def write_all(self, path: str, pieces: Iterable[bytes]) -> None:
        with tempfile.SpooledTemporaryFile(UPLOAD_PART) as file:

            def send() -> None:
                file.seek(0)
                if size > UPLOAD_PART:
                    self._service.upload(*_split(path), file)
                else:
                    self._service.put(*_split(path), file.read())

            with writing(tempfile.gettempdir()):
                size = sum(map(file.write, pieces))
            self._put(path, send)

    def _put(self, path: str, request: Callable[[], None]) -> None:
        try:
            self._call("write", path, request)
        except FileNotFoundError:
            raise StorageError(f"Could not write {path}: the bucket or the upload is gone.") from None

    def move(self, source: str, target: str) -> None:
        if source == target:
            self._head(source)
            return
        self.set_aside(source, target)
        self.delete(source)

    def set_aside(self, source: str, target: str) -> None:
        try:
            self._call(f"move {source} to", target, lambda: self._service.copy(*_split(source), *_split(target)))
        except FileNotFoundError:
            self._head(source)
            raise StorageError(f"Could not move {source} to {target}: it changed on the way.") from None

    def delete(self, path: str) -> None:
        bucket, key = _split(path)
        self._call("delete", path, lambda: self._service.delete(bucket, [key]))

    def delete_tree(self, folder: str) -> None:
        bucket, size = _split(folder)[0], self._service.delete_batch

        def delete(keys: list[str]) -> None:
            self._call("delete", folder, lambda: self._service.delete(bucket, keys))

        def paced_batches(keys: list[str]) -> Iterator[list[str]]:
            for start in range(0, len(keys), size):
                yield (batch := keys[start : start + size])
                retry.sleep(len(batch) / self._service.deletes_a_second)

        with ThreadPoolExecutor(_DELETING_THREADS) as pool:
            for keys in self._pages(folder, deep=True):
                list(pool.map(delete, paced_batches(keys)))

    def names(self, folder: str) -> list[str]:
        prefix = _prefix(_split(folder)[1])
        found = {key.removeprefix(prefix) for keys in self._pages(folder, deep=False) for key in keys}
        return sorted(found - {""})  # Consoles mark a folder with an empty object of its name.

    def _head(self, path: str) -> ObjectInfo:
        bucket, key = _split(path)
        if not key:
            self._check_bucket(path)
            raise FileNotFoundError(errno.ENOENT, "No such object", path)
        return self._call("read", path, lambda: self._service.head(bucket, key))

    def _pages(self, folder: str, deep: bool) -> Iterator[list[str]]:
        (bucket, key), token = _split(folder), None
        while True:
            request = partial(self._service.page, bucket, _prefix(key), deep, token, PAGE)
            keys, token = self._call("list", folder, request)
            yield keys
            if not token:
                return

    def _call(self, verb: str, path: str, request: Callable[[], T]) -> T:
        try:
            return self._retried(verb, path, request)
        except FileNotFoundError:
            self._check_bucket(path)
            raise FileNotFoundError(errno.ENOENT, "No such object", path) from None
        except StorageError as error:
            refusal = error.__cause__
            if verb == "read" and isinstance(refusal, Archived):
                raise UnreadableError.at(path, str(refusal)) from None
            if verb == "read" and isinstance(refusal, BadRequest) and self._is_bad_name(path):
                raise UnreadableError.at(path, f"the bucket does not take this name: {refusal}") from None
            raise

    def _is_bad_name(self, path: str) -> bool:
        """Tell whether a path gets a 400 where another name does not. An expired token must not blame every video."""
        try:
            self._retried("read", path, lambda: self._service.head(_split(path)[0], _HARMLESS_NAME))
        except FileNotFoundError:
            pass
        except StorageError as error:
            # Without the right to list, S3 denies access to a name that is missing.
            return type(error.__cause__) is Refusal
        return True

    def _check_bucket(self, path: str) -> None:
        """Keep a mistyped bucket from passing for a million missing videos."""
        bucket, key = _split(path)
        if bucket in self._seen_buckets:
            return

        def look() -> None:
            self._service.page(bucket, key, False, None, 1)

        try:
            self._retried("list", path, look)
        except FileNotFoundError:
            raise StorageError(f"Could not reach {path}: there is no bucket {bucket!r}.") from None
        except StorageError as error:
            # Only a bucket that exists can refuse a listing.
            if not isinstance(error.__cause__, Refusal):
                raise
        self._seen_buckets.add(bucket)

    def _retried(self, verb: str, path: str, request: Callable[[], T]) -> T:
        def once() -> T:
            try:
                return request()
            except Exception as error:
                if translated := self._service.translate(error):
                    raise translated from None
                raise

        def failure(cause: str) -> StorageError:
            return StorageError(f"Could not {verb} {path}: {cause.rstrip('.')}.")

        try:
            return retrying(once, RETRIES, failure)
        except Refusal as refusal:
            raise failure(str(refusal)) from refusal
