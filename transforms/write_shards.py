"""Clips to TFRecord shards."""

import os
import pickle
import uuid
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.metrics import Metrics

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.paths import shard_suffix
from clipshard.errors import UsageError
from clipshard.settings import Settings
from clipshard.settings.run import MOST_SHARDS
from clipshard.steps.decoder_pool.cores import decoder_count
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.watch import Step
from clipshard.steps.publish.sharding import NewShard, in_order, shard_of, write_shard
from clipshard.transforms.shard_sink import ShardSink
from clipshard.transforms.threaded_fn import ThreadedFn


class WriteShards(beam.io.WriteToTFRecord):
    """Writes clips as `PREFIX-00000-of-00004` and so on, and returns those paths.

    Unlike its base it holds one record a shard in memory, and the same clips always give the same files: segment s
    of row i goes to shard (i + s) mod `num_shards`, in row order, or in a random one if there is a `shuffle_seed`.
    """

    def __init__(
        self, file_path_prefix: str | os.PathLike[str] | Job, num_shards: int, shuffle_seed: int | None = None
    ) -> None:
        """A build passes its Job. Its shards then wait beside the published ones, and it gets a NewShard for each."""
        if not 1 <= num_shards <= MOST_SHARDS:
            raise UsageError(f"num_shards must be from 1 to {MOST_SHARDS}, not {num_shards}.")
        self._job: Job | None
        if isinstance(file_path_prefix, Job):
            self._job, self._prefix = file_path_prefix, file_path_prefix.paths.file(file_path_prefix.paths.split)
        else:
            self._job, self._prefix = None, storage.absolute(os.fspath(file_path_prefix))
        super().__init__(self._prefix, num_shards=num_shards, compression_type=CompressionTypes.UNCOMPRESSED)
        self._num_shards, self._shuffle_seed = num_shards, shuffle_seed

    def expand(self, clips: "beam.PCollection[Clip]") -> Any:
        count, seed, pipeline, sink = self._num_shards, self._shuffle_seed, clips.pipeline, ShardSink(self)
        if clips.element_type is bytes:
            raise UsageError("WriteShards takes clips, and builds their records itself. Leave BuildExamples out.")
        # A local shuffle holds all of its values at once, and a clip is far smaller as bytes than as objects.
        place = beam.Map(lambda clip: (shard_of(clip, count), pickle.dumps(clip)))
        # A shard that gets no clip is still written, so that the names run from first to last.
        every = beam.FlatMap(lambda _: ((number, b"") for number in range(count)))
        by_shard = tuple[int, bytes]  # Flink can't flatten collections whose coders differ.
        keyed = (
            clips | "Place" >> place.with_output_types(by_shard),
            pipeline | beam.Impulse() | "EveryShard" >> every.with_output_types(by_shard),
        ) | beam.Flatten()
        write = (
            _WriteBeside(pipeline, sink, seed, self._job)
            if self._job
            else _WriteInPlace(pipeline, sink, seed, self._prefix, count)
        )
        return keyed | "GroupByShard" >> beam.GroupByKey() | "Write" >> beam.ParDo(write)


class _Write(ThreadedFn):
    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, settings: Settings) -> None:
        super().__init__(pipeline)
        self.sink, self._shuffle_seed, self._settings = sink, shuffle_seed, settings

    def threads(self) -> int:
        return min(decoder_count(self._settings), 8)

    def process(self, element: Any) -> Any:
        number, clips = element
        yield from super().process((number, in_order(map(pickle.loads, filter(None, clips)), self._shuffle_seed)))


class _WriteInPlace(_Write):
    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, prefix: str, num_shards: int) -> None:
        super().__init__(pipeline, sink, shuffle_seed, Settings())
        self._prefix, self._num_shards = prefix, num_shards

    def work(self, element: tuple[int, list[Clip]]) -> Iterable[str]:
        number, clips = element
        partial = storage.join(storage.parent(self._prefix), f".{uuid.uuid4().hex}.partial")
        path = self._prefix + shard_suffix(number, self._num_shards)
        try:
            with self.sink(partial, len) as write:
                for clip in clips:
                    write(clip.record())
            storage.move(partial, path)
        finally:
            storage.delete(partial)
        return [path]


class _WriteBeside(_Write):
    def __init__(self, pipeline: Any, sink: ShardSink, shuffle_seed: int | None, job: Job) -> None:
        super().__init__(pipeline, sink, shuffle_seed, job.settings)
        self._job = job

    def setup(self) -> None:
        super().setup()
        self._earlier = swap.published(self._job.paths)

    def start_bundle(self) -> None:
        super().start_bundle()
        # A bundle that is run again after the swap has begun would find its clips' media replaced or cleared.
        self._is_late = swap.begun_by(self._job.paths, self._job.run_id)

    def work(self, element: tuple[int, list[Clip]]) -> Iterable[NewShard]:
        if self._is_late:
            return []
        number, clips = element
        with self._job.noting_damage():
            shard = write_shard(self._job, self._earlier, number, clips, self.sink)
        if self._job.progress:
            self._job.progress.advance(Step.WRITING, 1)
        return [shard]

    def emit(self, result: NewShard) -> tuple[str | None, Any]:
        Metrics.counter("clipshard", "bytes").inc(result.shard.size)
        return None, result
