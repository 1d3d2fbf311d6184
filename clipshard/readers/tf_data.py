"""`tf.data` pipelines. Records are fetched and checked by the code that serves the other readers.

TensorFlow's own TFRecordDataset has no s3://, and takes a shard that is cut between records, or swapped, for whole.
"""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.readers import audioset
from clipshard.readers.arguments import checked_seed, positive
from clipshard.readers.shards.items import Items
from clipshard.readers.shards.options import Draw, ItemArguments
from clipshard.readers.shards.padding import fill_of, may_be_padded
from clipshard.readers.shards.ranks import Rank
from clipshard.records.field_type import ValueSpec
from clipshard.settings.cores import usable_cores
from clipshard.storage.threads import REQUESTS

try:
    import tensorflow as tf
except ModuleNotFoundError as error:
    error.add_note("clipshard.readers.tf_data needs an extra: pip install '.[tensorflow]' in clipshard's checkout")
    raise

__all__ = ["load", "load_audioset"]


def load(
    output_path: str | os.PathLike[str],
    split: str,
    *,
    shuffle: bool = False,
    seed: int = 0,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    rank: int = 0,
    world_size: int = 1,
    even_ranks: bool = False,
    **options: Unpack[ItemArguments],
) -> "tf.data.Dataset":
    """Return one epoch of a split, with the items of `clipshard.Dataset` as tensors.

    It takes that class's arguments. The order and all random choices are drawn afresh for every pass, from `seed`.
    Host `rank` of `world_size` gets a share of its own, and `even_ranks` repeats records to make the shares equal.
    """
    host, seed = Rank.of(rank, world_size, even_ranks), checked_seed(seed)
    items = Items(output_path, split, options)
    specs = {key: _tensor_spec(output.spec) for key, output in items.outputs.items()}
    flat = tf.nest.flatten(specs)

    def read(number: Any, draw: Any) -> list[Any]:
        item = items.read(int(number), Draw(*draw.tolist()) if items.options.is_random else None)
        # The leaves come in the order of `tf.nest.flatten`, which sorts keys but would also open lists of text.
        leaves = [value for _, value in sorted(item.items())]
        columns = [[each[name] for name in sorted(each)] if isinstance(each, dict) else [each] for each in leaves]
        return [_as_array(value) for group in columns for value in group]

    def tensors(number: Any, draw: Any) -> Any:
        values = tf.nest.flatten(tf.numpy_function(read, [number, draw], [spec.dtype for spec in flat], stateful=False))
        for value, spec in zip(values, flat, strict=True):
            value.set_shape(spec.shape)
        return tf.nest.pack_sequence_as(specs, values)

    # AUTOTUNE stops at a call a core, too few to hide a bucket's latency.
    calls = usable_cores() + REQUESTS if storage.scheme(items.split.paths.output) else tf.data.AUTOTUNE
    dataset = _order(len(items), host, shuffle, seed).map(tensors, num_parallel_calls=calls)
    if batch_size is not None:
        dataset = _batched(dataset, items, positive("batch_size", batch_size), drop_remainder)
    sharding = tf.data.Options()
    if host.world_size > 1:  # A distribution strategy would otherwise take a share of the share.
        sharding.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.prefetch(tf.data.AUTOTUNE).with_options(sharding)


def _tensor_spec(spec: ValueSpec) -> Any:
    if isinstance(spec, dict):
        return {column: _tensor_spec(each) for column, each in spec.items()}
    return tf.TensorSpec(spec.shape, spec.dtype)


def _as_array(value: Any) -> Any:
    """TensorFlow takes text as an array of bytes objects."""
    return value if isinstance(value, np.ndarray) else _encode(np.array(value, object))


_encode = np.frompyfunc(str.encode, 1, 1)


def _order(total: int, host: Rank, shuffle: bool, seed: int) -> Any:
    """Return a dataset of this host's record numbers, each with the three numbers of a Draw."""
    share = host.share(total)

    def epoch(key: Any) -> Any:
        numbers = tf.range(share.start, share.stop, dtype=tf.int64) % total
        keys = tf.random.experimental.stateless_split(tf.stack([key, host.number]))
        if shuffle:
            numbers = tf.random.experimental.stateless_shuffle(numbers, keys[0])
        draws = tf.random.stateless_uniform((len(share), 3), keys[1])
        return tf.data.Dataset.from_tensor_slices((numbers, draws))

    epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    return epochs.flat_map(epoch).apply(tf.data.experimental.assert_cardinality(len(share)))


def _batched(dataset: Any, items: Items, size: int, drop_remainder: bool) -> Any:
    specs, paths = dataset.element_spec, items.split.paths
    for key, spec in specs.items():
        if not isinstance(spec, dict) and None in spec.shape and not may_be_padded(key, spec.shape.rank):
            is_length = spec.shape[1 if items.options.views else 0] is None
            what, remedy = ("length", "num_frames") if is_length else ("size", "crop")
            raise UsageError(
                f"The clips of {paths.split!r} in {paths.output} differ in {what}. To batch their {key}, set {remedy}."
            )
    if all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(specs)):
        return dataset.batch(size, drop_remainder)

    def fill(key: str, spec: Any) -> Any:
        is_column = isinstance(specs[key], dict)
        return "" if spec.dtype == tf.string else tf.cast(fill_of(key, spec.dtype.is_integer, is_column), spec.dtype)

    fills = {key: tf.nest.map_structure(partial(fill, key), spec) for key, spec in specs.items()}
    return dataset.padded_batch(size, padding_values=fills, drop_remainder=drop_remainder)


def load_audioset(
    path: audioset.Paths, classes: Sequence[int], steps: int, *, dequantize: bool = False
) -> "tf.data.Dataset":
    """Return the windows of `audioset.load_windows` as a stream of (features, label), a record in memory at a time."""
    source = audioset.WindowStream.of(path, classes, steps, dequantize)
    signature = (
        tf.TensorSpec((None, source.steps, source.width), source.dtype),
        tf.TensorSpec((None, len(source.classes)), np.float32),
    )
    records = tf.data.Dataset.from_generator(lambda: (found[:2] for found in source), output_signature=signature)
    return records.unbatch()
