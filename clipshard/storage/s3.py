"""Amazon S3 and the stores that speak its protocol, on boto3."""

import base64
import hashlib
from collections.abc import Mapping
from typing import IO, Any

import boto3
import urllib3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore import exceptions as errors
from botocore.config import Config

from clipshard.errors import UsageError
from clipshard.storage.backend import FileInfo
from clipshard.storage.buckets import CONNECTIONS, TIMEOUT, UPLOAD_PART, Archived, BadRequest, ObjectInfo, Refusal
from clipshard.storage.retry import TransientError, is_transient_status

PART_BYTES = 512 * 2**20
"""A larger object is copied in parts, since one request copies 5 GB at most."""

_TRANSIENT_CODES = {
    "BadDigest",
    "IncompleteBody",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
}
_NETWORK = (
    errors.ConnectionError,
    errors.CredentialRetrievalError,
    errors.FlexibleChecksumError,
    errors.HTTPClientError,
    errors.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)


def _add_md5(request: Any, **_: Any) -> None:
    """MinIO before 2025, and other stores, refuse a batch delete with only the newer checksum that boto3 sends."""
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = base64.b64encode(
        hashlib.md5(request.body, usedforsecurity=False).digest()
    ).decode()


class S3:
    """The `Service` behind `s3://`."""

    delete_batch = 250
    deletes_a_second = 800  # A new prefix takes about 3,500 a second.

    def __init__(self, options: Mapping[str, str]) -> None:
        def option(name: str) -> str | None:
            return options.get(f"s3_{name}") or options.get(f"aws_{name}")

        if options.get("aws_credentials_secret_manager"):
            raise UsageError(
                "aws_credentials_secret_manager is not supported. Give the keys in AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or use a role."
            )
        verify = option("verify")
        plain = any(options.get(f"{prefix}_disable_ssl", "").lower() == "true" for prefix in ("s3", "aws"))
        self._payer = {"RequestPayer": "requester"} if options.get("requester_pays", "").lower() == "true" else {}
        try:
            session = boto3.session.Session()
            # Public buckets need no account.
            self._anonymous = not option("access_key_id") and session.get_credentials() is None
            self._client = session.client(
                "s3",
                api_version=options.get("s3_api_version"),
                aws_access_key_id=option("access_key_id"),
                aws_secret_access_key=option("secret_access_key"),
                aws_session_token=option("session_token"),
                endpoint_url=option("endpoint_url"),
                region_name=option("region_name"),
                use_ssl=not plain,
                verify={"true": True, "false": False}.get(str(verify).lower(), verify),
                config=Config(
                    signature_version=UNSIGNED if self._anonymous else None,
                    connect_timeout=TIMEOUT,
                    read_timeout=TIMEOUT,
                    max_pool_connections=CONNECTIONS,
                    retries={"total_max_attempts": 1},  # Its own would not cover a body that is cut off.
                ),
            )
        except (errors.BotoCoreError, ValueError) as error:
            raise UsageError(f"The settings for S3 are wrong: {error}") from None
        self._client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)

    def translate(self, error: Exception) -> Exception | None:
        if isinstance(error, _NETWORK):
            return TransientError(f"the transfer failed ({error})")
        if not isinstance(error, errors.ClientError):
            return Refusal(" ".join(str(error).split())) if isinstance(error, errors.BotoCoreError) else None
        about, fault = error.response.get("ResponseMetadata", {}), error.response.get("Error", {})
        status = about.get("HTTPStatusCode", 0)
        said = f"S3 answered {status} ({fault.get('Message') or fault.get('Code')})"
        if status in (404, 412):
            return FileNotFoundError()
        if is_transient_status(status) or fault.get("Code") in _TRANSIENT_CODES:
            return TransientError(said, about.get("HTTPHeaders", {}).get("retry-after"))
        if fault.get("Code") == "InvalidObjectState":
            return Archived("it is in an archive storage class of S3. Restore it, and run the same command again")
        if status in (401, 403) and self._anonymous:
            return Refusal(
                f"found no AWS credentials, and without them access is denied: {said}. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            )
        if status in (401, 403):
            return Refusal(
                f"access is denied: {said}. Check the credentials and the bucket's policy; "
                "without s3:ListBucket, a missing object is answered so too. A requester-pays bucket needs "
                "--requester_pays"
            )
        return BadRequest(said) if status == 400 else Refusal(said)

    def head(self, bucket: str, key: str) -> ObjectInfo:
        found = self._client.head_object(Bucket=bucket, Key=key, **self._payer)
        size, etag = found["ContentLength"], found["ETag"]
        version = f"{size}:{found['LastModified'].timestamp():.0f}:{etag}"
        return ObjectInfo(FileInfo(size, version), etag, found.get("ContentEncoding"))

    def get(self, bucket: str, key: str, offset: int, length: int | None, pin: str | None) -> bytes:
        request = {"IfMatch": pin} if pin else {}
        if offset or length:
            request["Range"] = f"bytes={offset}-{offset + length - 1 if length else ''}"
        try:
            body = self._client.get_object(Bucket=bucket, Key=key, **request, **self._payer)["Body"]
        except errors.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] == 416:
                return b""
            raise
        return bytes(body.read())

    def put(self, bucket: str, key: str, data: bytes) -> None:
        self._client.put_object(Bucket=bucket, Key=key, Body=data)

    def upload(self, bucket: str, key: str, file: IO[bytes]) -> None:
        self._client.upload_fileobj(file, bucket, key, Config=TransferConfig(multipart_chunksize=UPLOAD_PART))

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        parts = TransferConfig(multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES)
        self._client.copy({"Bucket": bucket, "Key": key}, to_bucket, to_key, Config=parts)

    def delete(self, bucket: str, keys: list[str]) -> None:
        if len(keys) == 1:
            self._client.delete_object(Bucket=bucket, Key=keys[0])
            return
        request = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        # A batch succeeds as a whole even where its keys fail.
        for fault in self._client.delete_objects(Bucket=bucket, Delete=request).get("Errors", []):
            if (code := fault.get("Code")) != "NoSuchKey":
                said = f"S3 answered {code} for {fault.get('Key')}"
                raise TransientError(said) if code in _TRANSIENT_CODES else Refusal(said)

    def page(self, bucket: str, prefix: str, deep: bool, token: str | None, most: int) -> tuple[list[str], str | None]:
        request = ({} if deep else {"Delimiter": "/"}) | ({"ContinuationToken": token} if token else {})
        found = self._client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=most, **request, **self._payer)
        keys = [item["Key"] for item in found.get("Contents", [])]
        folders = [item["Prefix"] for item in found.get("CommonPrefixes", [])]
        return keys + folders, found.get("NextContinuationToken")
