"""A build's clips to NewShards, which wait beside the published ones."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes

from clipshard.dataset import swap
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.watch import Step
from clipshard.steps.publish.sharding import NewShard, write_shard
from clipshard.transforms.metrics import counter, distribution
from clipshard.transforms.shard_fn import ShardFn
from clipshard.transforms.shard_sink import ShardSink


@beam.ptransform_fn
def write_split(clips: Any, job: Job) -> Any:
    return _WriteBeside(clips.pipeline, job).over(clips, job.settings.num_shards)


class _WriteBeside(ShardFn):
    def __init__(self, pipeline: Any, job: Job) -> None:
        sink = ShardSink(beam.io.WriteToTFRecord(job.paths.runs, compression_type=CompressionTypes.UNCOMPRESSED))
        super().__init__(pipeline, sink, job.settings.seed if job.settings.shuffle_csv else None, job.settings)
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
        counter("bytes").inc(result.shard.size)
        distribution("shard_bytes").update(result.shard.size)
        return None, result
