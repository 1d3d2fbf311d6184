"""Checks a dataset against its own descriptions and indexes."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import xxhash

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry, example_length, part_places
from clipshard.dataset.labels import clash, num_classes
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import Hashes, column_values, read_failures
from clipshard.dataset.swap import shard_files
from clipshard.errors import DatasetError
from clipshard.records import tfrecord
from clipshard.records.annotations.fields import text_counts
from clipshard.records.fields import HEAD, Field
from clipshard.records.outline import outline_of
from clipshard.storage.threads import parallel_map


def label_faults(descriptions: list[Description]) -> Iterator[str]:
    for one, other in combinations([found for found in descriptions if not found.is_trial], 2):
        if problem := clash(one.labels, other.labels):
            yield f"The splits {one.split!r} and {other.split!r} number their labels differently: {problem}."


def split_faults(split: Split, deep: bool) -> Iterator[str]:
    """Yield a line for each thing that is wrong with a split."""
    paths, description = split.paths, split.description
    listed = {shard.name for shard in description.shards}
    for name in shard_files(paths):
        if name not in listed:
            yield f"{paths.file(name)} is named like a shard of this split, and is not one."
    if sum(shard.num_examples for shard in description.shards) != description.num_examples:
        yield f"{paths.description}: the shards' counts don't add up to num_examples."
    if num_classes(description.labels) != description.num_classes:
        yield f"{paths.description}: num_classes does not fit the labels."
    try:
        if (count := sum(1 for _ in read_failures(split))) != description.num_failed:
            yield f"{paths.failures} lists {count:,} failures, and the description {description.num_failed:,}."
    except DatasetError as error:
        yield str(error)
    try:
        with split.index() as index:
            shards = ((number, index.of_shard(number)) for number in range(len(description.shards)))
            for faults in parallel_map(lambda pair: list(_shard_faults(split, *pair, deep)), shards, paths.output):
                yield from faults
        if suspects := Hashes.of(column_values(split, "id")).repeated():
            ids = Counter(name for name in column_values(split, "id") if name in suspects)
            yield from (f"{paths.index} lists the id {name!r} {n} times." for name, n in ids.items() if n > 1)
    except DatasetError as error:
        yield str(error)


def _shard_faults(split: Split, number: int, entries: list[Entry], deep: bool) -> Iterator[str]:
    shard, path = split.description.shards[number], split.shard_path(number)
    if not storage.exists(path):
        yield f"{path} is missing."
        return
    if (size := storage.stat(path).size) != shard.size:
        yield f"{path} has {size:,} bytes, and should have {shard.size:,}."
    if len(entries) != shard.num_examples:
        yield f"{path} should have {shard.num_examples:,} records, and the index lists {len(entries):,}."
    digest, offset, whole = xxhash.xxh3_128(), 0, True
    with storage.open_file(path) as file:
        for place, entry in enumerate(entries):
            where = f"{path}, record {place} (id {entry.id!r})"
            if (entry.shard, entry.offset) != (number, offset):
                yield f"{where} is not where the index puts it."
                return
            framed = file.read(entry.length)
            digest.update(framed)
            offset += entry.length
            try:
                record = tfrecord.unframe(framed, where, entry.checksum)
                yield from (f"{where} {fault}." for fault in _record_faults(split, entry, record, deep))
            except DatasetError as error:
                whole = False
                yield str(error)
    if whole and size == shard.size and (offset, digest.hexdigest()) != (shard.size, shard.checksum):
        yield f"{path} fails its checksum."


def _record_faults(split: Split, entry: Entry, record: bytes, deep: bool) -> Iterator[str]:
    record, outline = record[: example_length(entry)], record[example_length(entry) :]
    contents, facts = split.contents(entry, record), entry.facts
    if outline and (outline, tfrecord.checksum(outline)) != (outline_of([record]), entry.outline_checksum):
        yield "has an outline that does not fit it"
    lengths = [part.length for part in entry.parts]
    if entry.part_places not in ((), part_places(record, len(record) - entry.media_length, lengths)):
        yield "does not have its features where the index puts them"
    times, sound, numbers = list(contents.timestamps()), contents.sound(), contents.label_numbers
    if not contents.frame_count() == len(times) == facts.frames:
        yield f"has {contents.frame_count()} frames, and the index says {facts.frames}"
        return
    if split.format.stores_sound and (0 if sound is None else len(sound)) != facts.num_samples:
        yield f"does not have the {facts.num_samples:,} sound samples that the index says"
    if tuple(numbers) != entry.label:
        yield f"has the labels {numbers}, and the index says {list(entry.label)}"
    if entry.text_counts not in ((), text_counts(contents)):
        yield "does not have as many captions and conversations as the index says"
    if (names := contents.labels) is not None and [split.description.labels.get(name) for name in names] != numbers:
        yield f"numbers {names} as {numbers}, unlike the split's label map"
    for field in split.description.fields:
        yield from _field_faults(field, contents.value(field), entry)
    if not deep:
        return
    for step, image in enumerate(contents.frames() if split.format.stores_frames else ()):
        if image.shape != (facts.height, facts.width, 3):
            yield f"has a frame {step} of {image.shape[0]}x{image.shape[1]}, not {facts.height}x{facts.width}"
    if times != sorted(times):
        yield "has timestamps that fall"
    if sound is not None and not (np.abs(sound) <= 1).all():
        yield "has sound outside -1 to 1"


def _field_faults(field: Field, value: Any, entry: Entry) -> Iterator[str]:
    if field.part == HEAD:
        return
    yield from (faults := list(field.type.faults(field, value)))
    score = entry.scores.get(field.name)
    if field.is_score and not faults and (score is None or not np.isclose(value, score, rtol=1e-3, atol=1e-6)):
        yield f"has the score {field.name} {value}, and the index says {score}"
