"""Clips to TFRecord shards."""

import os
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes

from clipshard import storage
from clipshard.dataset.paths import shard_suffix
from clipshard.errors import UsageError
from clipshard.settings.cores import usable_cores
from clipshard.settings.run import MOST_SHARDS
from clipshard.steps.plan.clip import Clip
from clipshard.steps.publish.placing import order_of, shard_of
from clipshard.transforms.shard_sink import ShardSink
from clipshard.transforms.threaded_fn import ThreadedFn

# A runner holds what has a coder of its own as bytes, in which a clip is far smaller than as objects.
beam.coders.registry.register_coder(Clip, beam.coders.PickleCoder)


class WriteShards(beam.io.WriteToTFRecord):
    """Writes clips as `PREFIX-00000-of-00004` and so on, and returns those paths.

    Unlike its base it holds one record a shard in memory, and the same clips always give the same files: segment s
    of row i goes to shard (i + s) mod `num_shards`, in row order, or in a random one if there is a `shuffle_seed`.
    """

    def __init__(
        self, file_path_prefix: str | os.PathLike[str], num_shards: int, shuffle_seed: int | None = None
    ) -> None:
        if not 1 <= num_shards <= MOST_SHARDS:
            raise UsageError(f"num_shards must be from 1 to {MOST_SHARDS}, not {num_shards}.")
        self._prefix = storage.absolute(os.fspath(file_path_prefix))
        super().__init__(self._prefix, num_shards=num_shards, compression_type=CompressionTypes.UNCOMPRESSED)
        self._num_shards, self._shuffle_seed = num_shards, shuffle_seed

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        if clips.element_type is bytes:
            raise UsageError("WriteShards takes clips, and builds their records itself. Leave BuildExamples out.")
        count = self._num_shards
        write = _WriteInPlace(clips.pipeline, ShardSink(self), self._shuffle_seed, self._prefix, count)
        place = beam.Map(lambda clip: (shard_of(clip.row.position, clip.segment, count), clip))
        filled = clips | "Place" >> place.with_output_types(tuple[int, Clip]) | "GroupByShard" >> beam.GroupByKey()
        # A shard that gets no clip is still written, so that the names run from first to last.
        rest = beam.FlatMap(_empty_shards, count, beam.pvalue.AsList(filled | beam.Keys()))
        empty = clips.pipeline | beam.Impulse() | "FindEmpty" >> rest
        return (filled | "Write" >> beam.ParDo(write), empty | "WriteEmpty" >> beam.ParDo(write)) | beam.Flatten()


def _empty_shards(_: bytes, count: int, filled: Iterable[int]) -> Iterator[Any]:
    return ((number, []) for number in set(range(count)).difference(filled))


class _WriteInPlace(ThreadedFn):
    timer = "shard_ms"

    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, prefix: str, num_shards: int) -> None:
        super().__init__(pipeline)
        self._sink, self._seed, self._prefix, self._num_shards = sink, shuffle_seed, prefix, num_shards

    def threads(self) -> int:
        return min(usable_cores(), 8)

    def process(self, element: Any) -> Any:
        number, clips = element
        ordered = sorted(clips, key=lambda clip: order_of(clip.row.position, clip.segment, clip.id, self._seed))
        yield from super().process((number, ordered))

    def work(self, element: tuple[int, list[Clip]]) -> Iterable[str]:
        number, clips = element
        partial = storage.join(storage.parent(self._prefix), f".{uuid.uuid4().hex}.partial")
        path = self._prefix + shard_suffix(number, self._num_shards)
        try:
            with self._sink(partial, len) as write:
                for clip in clips:
                    write(clip.record())
            storage.move(partial, path)
        finally:
            storage.delete(partial)
        return [path]
