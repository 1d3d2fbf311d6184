"""A published split's clips to the files of an export."""

import os
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from clipshard import storage
from clipshard.export.job import Export
from clipshard.steps.plan.blobs import PublishedBlob
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.watch import ProgressLog, Step
from clipshard.transforms.metrics import counter
from clipshard.transforms.shard_sink import in_parts, uploading
from clipshard.transforms.storage_fn import flat_map


@beam.ptransform_fn
def write_export(clips: Any, export: Export, progress: ProgressLog | None) -> Any:
    """Write a piece for each shard, and then the listing. It takes all the clips of `ReadDataset`."""
    numbers = {export.split.shard_path(number): number for number in export.shards}
    # Only the records tell whether a split has captions, and every sample must have the same members.
    captions = clips | "Captions" >> beam.Map(lambda clip: len(clip.row.captions)) | beam.CombineGlobally(max)
    shards = clips | "KeyByShard" >> beam.Map(_by_shard, numbers) | "Group" >> beam.GroupByKey()
    pieces = flat_map(shards, "WritePieces", _write_piece, beam.pvalue.AsSingleton(captions), export, progress)
    return flat_map(pieces | beam.combiners.Count.Globally(), "Finish", export.finish, _Upload)


def _by_shard(clip: Clip, shards: dict[str, int]) -> tuple[int, Any]:
    assert isinstance(clip.media, PublishedBlob)
    number = shards[clip.media.record.path]
    return number, clip.entry(number, clip.media.record)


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


def _write_piece(shard: tuple[int, Any], most_captions: int, export: Export, progress: ProgressLog | None) -> list[int]:
    def advance(records: int) -> None:
        counter("exported").inc(records)
        if progress:
            progress.advance(Step.EXPORTING, records)

    export.write_piece(*shard, most_captions, _Upload, advance)
    return [shard[0]]
