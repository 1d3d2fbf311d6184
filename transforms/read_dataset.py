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
from clipshard.transforms.storage_fn import flat_map, once


class ReadDataset(beam.PTransform):
    """Gives a clip for each record of a published split, like those of `ExtractClips`. It needs no videos.

    A clip holds its row, with the labels and annotations that the record has, and only refers to its frames, sound
    and features. So clips are cheap to filter and to shuffle.
    """

    def __init__(self, output_path: str | os.PathLike[str], split: str) -> None:
        super().__init__()
        self._place = storage.absolute(os.path.expanduser(output_path)), split

    def expand(self, begin: Any) -> "beam.PCollection[Clip]":
        shards = once(begin.pipeline, "ListShards", _shards, *self._place) | "Spread" >> beam.Reshuffle()
        return flat_map(shards, "ReadHeads", _clips, *self._place)


def _shards(output_path: str, name: str) -> Iterator[tuple[int, str]]:
    description = Split.open(output_path, name).description
    return ((number, description.index_checksum) for number in range(len(description.shards)))


def _clips(shard: tuple[int, str], output_path: str, name: str) -> Iterator[Clip]:
    (number, index_checksum), split = shard, Split.open(output_path, name)
    if index_checksum != split.description.index_checksum:
        raise DatasetError(f"The split {name!r} in {output_path} was rebuilt while it was being read.")
    return clips_of_shard(split, number)
