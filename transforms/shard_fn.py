"""The base of the DoFns that write shards."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam import coders

from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip
from clipshard.steps.publish.sharding import in_order, shard_of
from clipshard.transforms.shard_sink import ShardSink
from clipshard.transforms.threaded_fn import ThreadedFn

# A runner holds what has a coder of its own as bytes, in which a clip is far smaller than as objects.
coders.registry.register_coder(Clip, coders.PickleCoder)


class ShardFn(ThreadedFn):
    """Its `work` gets a shard's number, and its clips in order."""

    timer = "shard_ms"

    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, settings: Settings) -> None:
        super().__init__(pipeline)
        self.sink, self._shuffle_seed, self._settings = sink, shuffle_seed, settings

    def over(self, clips: "beam.PCollection[Clip]", count: int) -> Any:
        """Deal the clips out, and return what `work` gives for each shard."""
        place = beam.Map(lambda clip: (shard_of(clip, count), clip)).with_output_types(tuple[int, Clip])
        filled = clips | "Place" >> place | "GroupByShard" >> beam.GroupByKey()
        # A shard that gets no clip is still written, so that the names run from first to last.
        rest = beam.FlatMap(_empty_shards, count, beam.pvalue.AsList(filled | beam.Keys()))
        empty = clips.pipeline | beam.Impulse() | "FindEmpty" >> rest
        written = filled | "Write" >> beam.ParDo(self), empty | "WriteEmpty" >> beam.ParDo(self)
        return written | beam.Flatten()

    def threads(self) -> int:
        return min(self._settings.worker_count, 8)

    def process(self, element: Any) -> Any:
        number, clips = element
        yield from super().process((number, in_order(clips, self._shuffle_seed)))


def _empty_shards(_: bytes, count: int, filled: Iterable[int]) -> Iterator[Any]:
    return ((number, []) for number in set(range(count)).difference(filled))
