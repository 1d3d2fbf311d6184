"""Keeps each decoded clip, and each computed feature, in a file of its own until it is published.

The file's name is a hash of all that decides its bytes, so finished work is found again after a crash, and
two workers that stage one clip write the same thing. The file is a checksum, a header's length, that header as
JSON, and then the record's part.
"""

import dataclasses
import json
import struct
from dataclasses import dataclass
from typing import Any

import xxhash

from clipshard import storage
from clipshard.records import tfrecord
from clipshard.records.facts import ClipFacts
from clipshard.records.raw_media import RawFiles
from clipshard.steps.plan.blobs import StagedBlob

_START = struct.Struct("<II")


def staged_path(folder: str, *identity: object) -> str:
    key = xxhash.xxh3_128_hexdigest(json.dumps(identity).encode())
    return storage.join(folder, key[:2], key)


def stage(path: str, about: dict[str, Any], data: bytes) -> StagedBlob:
    checksum = tfrecord.checksum(data)
    header = json.dumps([about, checksum]).encode()
    storage.write(path, b"".join([_START.pack(tfrecord.checksum(header), len(header)), header, data]))
    return StagedBlob(path, _START.size + len(header), len(data), checksum)


def find_staged(path: str) -> tuple[dict[str, Any], StagedBlob] | None:
    """Return what was staged at `path`, unless there is nothing, or any byte of it has changed."""
    try:
        content = storage.read(path)
        expected, length = _START.unpack_from(content)
    except (FileNotFoundError, struct.error):
        return None
    offset = _START.size + length
    if not length or tfrecord.checksum(header := content[_START.size : offset]) != expected:
        return None
    about, checksum = json.loads(header)
    if tfrecord.checksum(content[offset:]) != checksum:
        return None
    return about, StagedBlob(path, offset, len(content) - offset, checksum)


@dataclass(frozen=True)
class StagedClip:
    facts: ClipFacts
    media: StagedBlob | None
    """None if the clip is dropped."""
    run_id: str
    dropped_by: str | None
    raw: RawFiles | None = None


def stage_clip(
    path: str, facts: ClipFacts, media: bytes | None, run_id: str, dropped_by: str | None = None
) -> StagedClip:
    fields = dataclasses.asdict(facts) | {"frame_times": facts.frame_times.hex()}
    blob = stage(path, {"facts": fields, "run_id": run_id, "dropped_by": dropped_by}, media or b"")
    return StagedClip(facts, None if dropped_by else blob, run_id, dropped_by)


def find_staged_clip(path: str) -> StagedClip | None:
    if (found := find_staged(path)) is None:
        return None
    about, blob = found
    fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in about["facts"].items()}
    fields["frame_times"] = bytes.fromhex(about["facts"]["frame_times"])
    return StagedClip(ClipFacts(**fields), None if about["dropped_by"] else blob, about["run_id"], about["dropped_by"])
