"""Clips to TFRecord shards."""

import os
import uuid
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes

from clipshard import storage
from clipshard.dataset.paths import shard_suffix
from clipshard.errors import UsageError
from clipshard.settings import Settings
from clipshard.settings.run import MOST_SHARDS
from clipshard.steps.plan.clip import Clip
from clipshard.transforms.shard_fn import ShardFn
from clipshard.transforms.shard_sink import ShardSink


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
        write = _WriteInPlace(clips.pipeline, ShardSink(self), self._shuffle_seed, self._prefix, self._num_shards)
        return write.over(clips, self._num_shards)


class _WriteInPlace(ShardFn):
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
