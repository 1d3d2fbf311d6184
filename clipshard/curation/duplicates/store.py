"""`_meta/signatures/SPLIT/`: Parquet files that keep a split's signatures for the next search."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from clipshard import storage
from clipshard.curation.duplicates.signature import SIGNATURE_REVISION, Signature
from clipshard.dataset.paths import SplitPaths
from clipshard.storage.own_folders import META

MOST_IN_A_FILE = 5000

_SUFFIX = f".{SIGNATURE_REVISION}.parquet"
_SCHEMA = pa.schema(
    {"clip": pa.string(), "frames": pa.string(), "packed": pa.large_binary()}
    | dict.fromkeys(("picture_share", "sharpness"), pa.float64())
)


@dataclass(frozen=True, slots=True)
class Stored:
    frames: str
    """Names the settings that made the frames which were signed."""
    signature: Signature


def signed_clips(paths: SplitPaths) -> set[str]:
    """Return the names of the clips that searches have seen, without their signatures."""
    files = (_open(_folder(paths), name) for name in storage.names(_folder(paths)) if name.endswith(_SUFFIX))
    return {name for file in files if file for name in file.read(["clip"], use_threads=False)["clip"].to_pylist()}


def _folder(paths: SplitPaths) -> str:
    return storage.join(paths.output, META, "signatures", paths.split)


def _open(folder: str, name: str) -> Any:
    """Return None for a damaged file, whose clips are then signed again."""
    data = storage.read(storage.join(folder, name))
    return pq.ParquetFile(pa.BufferReader(data)) if xxhash.xxh3_64_hexdigest(data) + _SUFFIX == name else None


class SignatureStore:
    """Signatures by a name for the clip. Files are only added and deleted, so a search that is stopped loses little."""

    def __init__(self, paths: SplitPaths) -> None:
        self._folder = _folder(paths)
        self._files: dict[str, dict[str, Stored]] = {}
        for name in sorted(storage.names(self._folder)):
            if name.endswith(".parquet"):
                self._files[name] = self._read(name) if name.endswith(_SUFFIX) else {}

    def find_all(self, frames: str) -> dict[str, Stored]:
        """Return all signatures. Of two for one clip, it is the one of these frames."""
        found: dict[str, Stored] = {}
        for file in self._files.values():
            found |= {clip: stored for clip, stored in file.items() if clip not in found or stored.frames == frames}
        return found

    def add(self, signatures: Mapping[str, Stored]) -> None:
        rows = [
            (clip, each.frames, each.signature.packed, each.signature.picture_share, each.signature.sharpness)
            for clip, each in signatures.items()
        ]
        sink = pa.BufferOutputStream()
        table = pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
        pq.write_table(table, sink, use_dictionary=False, write_statistics=False)
        data = bytes(sink.getvalue())
        name = xxhash.xxh3_64_hexdigest(data) + _SUFFIX
        storage.write(storage.join(self._folder, name), data)
        self._files[name] = dict(signatures)

    def keep_only(self, used: Mapping[str, Stored]) -> None:
        """Clear out each file of which less than half is still used."""
        for name, file in list(self._files.items()):
            kept = {clip: stored for clip, stored in file.items() if used.get(clip) is stored}
            if not kept or 2 * len(kept) < len(file):
                if kept:
                    self.add(kept)
                storage.delete(storage.join(self._folder, name))
                del self._files[name]

    def _read(self, name: str) -> dict[str, Stored]:
        file = _open(self._folder, name)
        rows = file.read(use_threads=False).to_pylist() if file else []
        return {
            row["clip"]: Stored(row["frames"], Signature(row["packed"], row["picture_share"], row["sharpness"]))
            for row in rows
        }
