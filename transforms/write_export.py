"""A published split to the files of an export."""

import os
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from clipshard import storage
from clipshard.export.job import Export
from clipshard.export.names import Keys
from clipshard.steps.plan.watch import ProgressLog, Step
from clipshard.transforms.metrics import counter
from clipshard.transforms.shard_sink import in_parts, uploading
from clipshard.transforms.storage_fn import flat_map, once


@beam.ptransform_fn
def write_export(begin: Any, export: Export, progress: ProgressLog | None) -> Any:
    """Write a piece for each shard, and then the listing. Only the shards' numbers and keys cross a shuffle."""
    shards = once(begin.pipeline, "ListShards", export.pieces) | "Spread" >> beam.Reshuffle()
    # Only the records tell whether a split has captions, and every sample must have the same members.
    captions = flat_map(shards, "Captions", _most_captions, export) | beam.CombineGlobally(max)
    pieces = flat_map(shards, "WritePieces", _write_piece, beam.pvalue.AsSingleton(captions), export, progress)
    return flat_map(pieces | beam.combiners.Count.Globally(), "Finish", export.finish, _Upload)


def _most_captions(shard: tuple[int, Keys], export: Export) -> list[int]:
    return [export.most_captions(shard[0])]


class _Upload:
    """A new file in any of Beam's file systems, whose faults are StorageError."""

    def __init__(self, path: str) -> None:
        self._path = path
        with uploading(path):
            if not storage.scheme(path):
                os.makedirs(storage.parent(path), exist_ok=True)
            self._file = in_parts(FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED), path)

    def write(self, data: bytes) -> None:
        with uploading(self._path):
            self._file.write(data)

    def close(self) -> None:
        with uploading(self._path):
            self._file.close()


def _write_piece(
    shard: tuple[int, Keys], most_captions: int, export: Export, progress: ProgressLog | None
) -> list[int]:
    def advance(records: int) -> None:
        counter("exported").inc(records)
        if progress:
            progress.advance(Step.EXPORTING, records)

    export.write_piece(*shard, most_captions, _Upload, advance)
    return [shard[0]]
