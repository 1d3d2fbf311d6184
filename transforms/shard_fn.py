"""Deals clips out to shards, for the steps that write them."""

from typing import Any

import apache_beam as beam
from apache_beam import coders

from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip
from clipshard.steps.publish.sharding import in_order, shard_of
from clipshard.transforms.shard_sink import ShardSink
from clipshard.transforms.threaded_fn import ThreadedFn

# Beam would try each of its own types first, and a local runner would then hold its shuffle as objects.
coders.registry.register_coder(Clip, coders.PickleCoder)

_ByShard = tuple[int, Clip | None]
"""Flink can't flatten collections whose coders differ, so both have this type."""


class GroupByShard(beam.PTransform):
    def __init__(self, num_shards: int) -> None:
        super().__init__()
        self._num_shards = num_shards

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        count = self._num_shards
        place = beam.Map(lambda clip: (shard_of(clip, count), clip))
        # A shard that gets no clip is still written, so that the names run from first to last.
        every = beam.FlatMap(lambda _: ((number, None) for number in range(count)))
        keyed = (
            clips | "Place" >> place.with_output_types(_ByShard),
            clips.pipeline | beam.Impulse() | "EveryShard" >> every.with_output_types(_ByShard),
        )
        return keyed | beam.Flatten() | beam.GroupByKey()


class ShardFn(ThreadedFn):
    """Its `work` gets a shard's number, and its clips in order."""

    timer = "shard_ms"

    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, settings: Settings) -> None:
        super().__init__(pipeline)
        self.sink, self._shuffle_seed, self._settings = sink, shuffle_seed, settings

    def threads(self) -> int:
        return min(self._settings.worker_count, 8)

    def process(self, element: Any) -> Any:
        number, clips = element
        yield from super().process((number, in_order(filter(None, clips), self._shuffle_seed)))
