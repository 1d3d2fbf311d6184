"""`tf.data` pipelines. Records are fetched and checked by the code that serves the other readers.

TensorFlow's own TFRecordDataset has no s3://, and takes a shard that is cut between records, or swapped, for whole.
"""

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from clipshard.errors import UsageError
from clipshard.readers import audioset
from clipshard.readers.arguments import checked_seed, positive
from clipshard.readers.batch_memory import BatchMemory
from clipshard.readers.items.batches import batch_of
from clipshard.readers.items.options import Draw, ItemArguments
from clipshard.readers.items.padding import is_listed, may_be_padded, stacked
from clipshard.readers.items.source import Items
from clipshard.readers.shards.items import ShardItems
from clipshard.readers.shards.ranks import Rank
from clipshard.records.field_type import ValueSpec
from clipshard.settings.cores import usable_cores
from clipshard.storage.threads import REQUESTS

try:
    import tensorflow as tf
except ModuleNotFoundError as error:
    error.add_note("clipshard.readers.tf_data needs an extra: pip install '.[tensorflow]' in clipshard's checkout")
    raise

if TYPE_CHECKING:
    from clipshard.readers.lists.rows import ListPath
    from clipshard.settings.config import Config

__all__ = ["from_list", "load", "load_audioset"]

_SMALL_ITEM, _RUN = 2**18, 32
"""Items with fewer values are read so many at a time."""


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
    items = ShardItems(output_path, split, options)
    if batch_size is not None:
        _check_batches(items)
    return _epoch(items, host, shuffle, seed, batch_size, drop_remainder)


def from_list(
    csv_path: "ListPath",
    config: "Config" = None,
    on_error: Literal["raise", "replace"] = "raise",
    *,
    labels: Mapping[str, int] | None = None,
    shuffle: bool = False,
    seed: int = 0,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    rank: int = 0,
    world_size: int = 1,
    even_ranks: bool = False,
    **options: Unpack[ItemArguments],
) -> "tf.data.Dataset":
    """Return what `load` would for a lossless build of a list, with no build. See `clipshard.Dataset.from_list`."""
    from clipshard.readers.lists.items import ListItems

    host, seed = Rank.of(rank, world_size, even_ranks), checked_seed(seed)
    items = ListItems(csv_path, config, on_error, labels, options)
    return _epoch(items, host, shuffle, seed, batch_size, drop_remainder)


def _epoch(items: Items, host: Rank, shuffle: bool, seed: int, batch_size: int | None, drop_remainder: bool) -> Any:
    specs = _specs(items)
    if batch_size is not None:
        size = positive("batch_size", batch_size)
        dataset = _batches(items, specs, _order(len(items), host, shuffle, seed, size, bool(drop_remainder)), size)
    elif "frames" not in specs and sum(map(_most_values, tf.nest.flatten(specs))) < _SMALL_ITEM:
        # A call from TensorFlow to Python costs more than such an item does.
        dataset = _batches(items, specs, _order(len(items), host, shuffle, seed, _RUN), _RUN).unbatch()
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(host.share(len(items)))))
    else:
        dataset = _batches(items, specs, _order(len(items), host, shuffle, seed, 1, True), 1)
        dataset = dataset.map(lambda batch: tf.nest.map_structure(lambda value: value[0], batch))
    sharding = tf.data.Options()
    if host.world_size > 1:  # A distribution strategy would otherwise take a share of the share.
        sharding.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.prefetch(tf.data.AUTOTUNE).with_options(sharding)


def _specs(items: Items) -> dict[str, Any]:
    return {key: _tensor_spec(output.spec) for key, output in items.maker.outputs.items()}


def _tensor_spec(spec: ValueSpec) -> Any:
    if isinstance(spec, dict):
        return {column: _tensor_spec(each) for column, each in spec.items()}
    return tf.TensorSpec(spec.shape, spec.dtype)


def _as_columns(key: str, value: Any, spec: dict[str, Any]) -> dict[str, Any]:
    """Return a dict of Python's values, or lists of such dicts, as a padded column for each of their keys."""
    if isinstance(value, dict):
        return {
            name: value[name] if each.dtype == tf.string else np.asarray(value[name]) for name, each in spec.items()
        }
    if not value:  # A clip with no conversations has one that is all padding.
        return {name: [[""]] for name in spec}
    columns: dict[str, Any] = stacked(key, [_as_columns(key, each, spec) for each in value])
    return columns


def _as_array(value: Any) -> Any:
    """TensorFlow takes text as an array of bytes objects."""
    return value if isinstance(value, np.ndarray) else _encode(np.array(value, object))


_encode = np.frompyfunc(str.encode, 1, 1)


def _most_values(spec: Any) -> float:
    return float(spec.shape.num_elements() if spec.shape.is_fully_defined() else math.inf)


def _order(total: int, host: Rank, shuffle: bool, seed: int, size: int, drop_remainder: bool = False) -> Any:
    """Return a dataset of this host's record numbers, `size` at a time, each with the three numbers of a Draw."""
    share = host.share(total)
    starts = range(0, len(share) - (size - 1) * drop_remainder, size)

    def epoch(key: Any) -> Any:
        numbers = tf.range(share.start, share.stop, dtype=tf.int64) % total
        keys = tf.random.experimental.stateless_split(tf.stack([key, host.number]))
        if shuffle:
            numbers = tf.random.experimental.stateless_shuffle(numbers, keys[0])
        draws = tf.random.stateless_uniform((len(share), 3), keys[1])

        def batch(at: Any) -> Any:
            return tf.ensure_shape(numbers[at : at + size], [size if drop_remainder else None]), draws[at : at + size]

        return tf.data.Dataset.range(starts.start, starts.stop, size).map(batch)

    epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    return epochs.flat_map(epoch).apply(tf.data.experimental.assert_cardinality(len(starts)))


def _batches(items: Items, specs: dict[str, Any], order: Any, size: int) -> Any:
    flat, memory, cores = tf.nest.flatten(specs), BatchMemory(), usable_cores()

    def read(numbers: Any, draws: Any) -> list[Any]:
        chances = [Draw(*draw) if items.options.is_random else None for draw in draws.tolist()]
        batch = batch_of(items.drafts(numbers.tolist(), chances, cores), memory.empty, cores)
        listed = [key for key, value in batch.items() if isinstance(specs[key], dict) and is_listed(key, value)]
        batch |= {key: _as_columns(key, batch[key], specs[key]) for key in listed}
        # The leaves come in the order of `tf.nest.flatten`, which sorts keys but would also open lists of text.
        leaves = [value for _, value in sorted(batch.items())]
        columns = [[each[name] for name in sorted(each)] if isinstance(each, dict) else [each] for each in leaves]
        return [_as_array(value) for group in columns for value in group]

    def tensors(numbers: Any, draws: Any) -> Any:
        types = [spec.dtype for spec in flat]
        values = tf.nest.flatten(tf.numpy_function(read, [numbers, draws], types, stateful=False))
        for value, spec in zip(values, flat, strict=True):
            value.set_shape(numbers.shape.concatenate(spec.shape))
        return tf.nest.pack_sequence_as(specs, values)

    # A batch's items are made side by side, so a few batches keep all cores busy, and hide a bucket's latency.
    is_remote = items.maker.traits.is_remote
    calls = -(-(cores + REQUESTS * is_remote) // size) + 1
    # Arrays on a disk need no decoding, so threads would only pass Python's lock around.
    is_quick = isinstance(items, ShardItems) and items.has_arrays_alone and not is_remote
    return order.map(tensors, num_parallel_calls=1 if is_quick else calls)


def _check_batches(items: ShardItems) -> None:
    paths = items.split.paths
    for key, spec in _specs(items).items():
        if not isinstance(spec, dict) and None in spec.shape and not may_be_padded(key, spec.shape.rank):
            is_length = spec.shape[1 if items.options.views else 0] is None
            what, remedy = ("length", "num_frames") if is_length else ("size", "crop")
            raise UsageError(
                f"The clips of {paths.split!r} in {paths.output} differ in {what}. To batch their {key}, set {remedy}."
            )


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
