"""A published split's clips to the files of an export."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from clipshard import storage
from clipshard.dataset.entries import Entry
from clipshard.export.job import Export
from clipshard.steps.plan.blobs import PublishedBlob
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.watch import ProgressLog, Step
from clipshard.transforms.metrics import counter
from clipshard.transforms.shard_sink import in_parts, uploading
from clipshard.transforms.storage_fn import StorageFn


class WriteExport(beam.PTransform):
    """Writes a piece for each shard, and then the listing. It takes all the clips of `ReadDataset`."""

    def __init__(self, export: Export, progress: ProgressLog | None = None) -> None:
        super().__init__()
        self._export, self._progress = export, progress

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        pipeline, export = clips.pipeline, self._export
        shards = {export.split.shard_path(number): number for number in export.shards}
        # Only the records tell whether a split has captions, and every sample must have the same members.
        most_captions = clips | "CountCaptions" >> beam.Map(_count_captions) | "Most" >> beam.CombineGlobally(max)
        pieces = (
            clips
            | "KeyByShard" >> beam.Map(_by_shard, shards)
            | "Group" >> beam.GroupByKey()
            | "WritePieces"
            >> beam.ParDo(_WritePiece(pipeline, export, self._progress), beam.pvalue.AsSingleton(most_captions))
        )
        return pieces | "Count" >> beam.combiners.Count.Globally() | "Finish" >> beam.ParDo(_Finish(pipeline, export))


def _count_captions(clip: Clip) -> int:
    return len(clip.row.captions)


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


class _WritePiece(StorageFn):
    def __init__(self, pipeline: Any, export: Export, progress: ProgressLog | None) -> None:
        super().__init__(pipeline)
        self._export, self._progress = export, progress

    def process(self, shard: tuple[int, Iterable[Entry]], most_captions: int) -> Iterator[int]:
        number, entries = shard
        self._export.write_piece(number, entries, most_captions, _Upload, self._advance)
        yield number

    def _advance(self, records: int) -> None:
        counter("exported").inc(records)
        if self._progress:
            self._progress.advance(Step.WRITING, records)


class _Finish(StorageFn):
    def __init__(self, pipeline: Any, export: Export) -> None:
        super().__init__(pipeline)
        self._export = export

    def process(self, num_pieces: int) -> None:
        self._export.finish(num_pieces, _Upload)
