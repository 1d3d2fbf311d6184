"""A published split to its clips."""

import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError
from clipshard.steps.plan.clip import Clip
from clipshard.steps.read_back import clips_of_shard
from clipshard.transforms.storage_fn import StorageFn


class ReadDataset(beam.PTransform):
    """Gives a clip for each record of a published split, like those of `ExtractClips`. It needs no videos.

    A clip holds its row, with the labels and annotations that the record has, and only refers to its frames, sound
    and features. So clips are cheap to filter and to shuffle.
    """

    def __init__(self, output_path: str | os.PathLike[str], split: str) -> None:
        super().__init__()
        self._place = storage.absolute(os.path.expanduser(output_path)), split

    def expand(self, begin: Any) -> "beam.PCollection[Clip]":
        return (
            begin
            | "Begin" >> beam.Impulse()
            | "ListShards" >> beam.ParDo(_ListShards(begin.pipeline, *self._place))
            | "Spread" >> beam.Reshuffle()
            | "ReadHeads" >> beam.ParDo(_ReadShard(begin.pipeline, *self._place))
        )


class _SplitFn(StorageFn):
    def __init__(self, pipeline: Any, output_path: str, name: str) -> None:
        super().__init__(pipeline)
        self._output_path, self._name = output_path, name

    def start_bundle(self) -> None:
        self.split = Split.open(self._output_path, self._name)


class _ListShards(_SplitFn):
    def process(self, _: bytes) -> Iterator[tuple[int, str]]:
        description = self.split.description
        return ((number, description.index_checksum) for number in range(len(description.shards)))


class _ReadShard(_SplitFn):
    def process(self, shard: tuple[int, str]) -> Iterator[Clip]:
        number, index_checksum = shard
        if index_checksum != self.split.description.index_checksum:
            raise DatasetError(f"The split {self._name!r} in {self._output_path} was rebuilt while it was being read.")
        return clips_of_shard(self.split, number)
