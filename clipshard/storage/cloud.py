"""Connects to `gs://` and `s3://` with the endpoints and credentials that Beam's file systems use."""

from collections.abc import Mapping

from clipshard.errors import UsageError
from clipshard.storage.backend import Backend
from clipshard.storage.buckets import Buckets

_AWS_SETTINGS = (
    "access_key_id",
    "secret_access_key",
    "session_token",
    "endpoint_url",
    "region_name",
    "verify",
    "disable_ssl",
)

OPTION_NAMES: tuple[str, ...] = (
    *(f"{prefix}_{name}" for prefix in ("aws", "s3") for name in _AWS_SETTINGS),
    "s3_api_version",
    "aws_credentials_secret_manager",
    "project",
    "requester_pays",
    "no_auth",
    "impersonate_service_account",
)
"""The options of Beam that `connect` reads. Some hold secrets: never show or store their values."""


def connect(kind: str, options: Mapping[str, str]) -> Backend:
    """Return the storage behind `gs` or `s3`. `options` holds `str(value)` for any of `OPTION_NAMES`."""
    given = {name: value for name, value in options.items() if value not in ("", "None")}
    try:
        if kind == "gs":
            from clipshard.storage.gcs import Gcs

            return Buckets(Gcs(given))
        from clipshard.storage.s3 import S3

        return Buckets(S3(given))
    except ImportError as error:
        extra = "gcp" if kind == "gs" else "aws"
        raise UsageError(
            f"{kind}:// paths need the {extra} extra: pip install '.[{extra}]' in clipshard's checkout"
        ) from error
