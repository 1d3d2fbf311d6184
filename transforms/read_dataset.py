"""A published split to its clips."""

import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.split import Split
from clipshard.steps.plan.clip import Clip
from clipshard.steps.read_back import clips_of_shard
from clipshard.transforms.storage_fn import flat_map, once


class ReadDataset(beam.PTransform):
    """Gives a clip for each record of a published split, like those of `ExtractClips`. It needs no videos.

    A clip holds its row, with the labels and annotations that the record has, and only refers to its frames, sound
    and features. So clips are cheap to filter and to shuffle.
    """

    def __init__(self, output_path: str | os.PathLike[str], split: str, version: int | None = None) -> None:
        super().__init__()
        self._place, self._version = (storage.absolute(os.path.expanduser(output_path)), split), version

    def expand(self, begin: Any) -> "beam.PCollection[Clip]":
        split = once(begin.pipeline, "Open", lambda *given: [Split.open(*given)], *self._place, self._version)
        shards = split | "ListShards" >> beam.FlatMap(lambda each: range(len(each.description.shards)))
        return flat_map(shards | "Spread" >> beam.Reshuffle(), "ReadHeads", _clips, beam.pvalue.AsSingleton(split))


def _clips(number: int, split: Split) -> Iterator[Clip]:
    return clips_of_shard(split, number)
