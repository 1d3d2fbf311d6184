"""Writes manifests, runs the command, and reads datasets back with TensorFlow's own parser."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from support.videos import number_of

COMMAND = [str(Path(sys.executable).with_name("clipshard"))]


def write_manifest(path, rows):
    """Write dicts as a clean CSV and return its path."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


def run(*words, **options):
    """Run the `clipshard` command to its end."""
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300, **options)


def shards(output, split="train"):
    return sorted(Path(output).glob(f"{split}-?????-of-?????"))


def shard_bytes(output, split="train"):
    return {shard.name: shard.read_bytes() for shard in shards(output, split)}


def records(output, split="train"):
    """Return each record's bytes by its id, wherever it lies."""
    from clipshard.dataset.split import Split

    opened = Split.open(output, split)
    return {entry.id: opened.record(entry) for batch in opened.batches(100) for entry in batch}


def examples_in(files):
    import tensorflow as tf

    records = tf.data.TFRecordDataset([str(file) for file in files]).as_numpy_iterator()
    return [tf.train.SequenceExample.FromString(record) for record in records]


def examples(output, split="train"):
    """Return a split's records by id, in shard order."""
    return {context(example, "example/id")[0]: example for example in examples_in(shards(output, split))}


def context(example, key):
    """Return a context feature's values, with bytes as text."""
    assert key in example.context.feature, key
    feature = example.context.feature[key]
    values = getattr(feature, feature.WhichOneof("kind")).value
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def frames(example):
    import tensorflow as tf

    steps = example.feature_lists.feature_list["image/encoded"].feature
    return [tf.io.decode_jpeg(step.bytes_list.value[0], channels=3).numpy() for step in steps]


def frame_numbers(example):
    return [number_of(frame) for frame in frames(example)]


def sound(example):
    (step,) = example.feature_lists.feature_list["WAVEFORM/feature/floats"].feature
    return np.array(step.float_list.value, np.float32)


def description(output, split="train"):
    return json.loads(Path(output, "_meta", f"{split}.json").read_text())


def failures(output, split="train"):
    with open(Path(output, "_meta", f"{split}.failures.csv"), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
