"""What `inspect` says of a split, and of one of its records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from clipshard.dataset import versions
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import column_values, with_starts
from clipshard.errors import UsageError
from clipshard.media.units import MICROSECONDS
from clipshard.records.fields import Field
from clipshard.records.protos import parse_example
from clipshard.report.inspection.dropped import DroppedGroup, dropped_groups
from clipshard.report.inspection.keys import Key, KeyTally, Range
from clipshard.report.inspection.splits import (
    FailureGroup,
    LabelTally,
    failure_groups,
    finite_scores,
    least_median_most,
    lengths_us,
    spread,
)
from clipshard.storage.threads import parallel_map
from clipshard.text import some

_SAMPLED_RECORDS, _EXAMPLES = 5, 3
_SHAPE = ("frames", "height", "width", "num_samples", "audio_channels")


@dataclass(frozen=True)
class Version:
    version: int
    published_at: str
    num_examples: int
    restored_from: int | None
    extra_size: int
    """Of its files that no later version has."""


@dataclass(frozen=True)
class SplitOverview:
    is_trial: bool
    num_examples: int
    num_failed: int
    num_dropped: int
    num_clamped: int
    num_silent: int
    num_classes: int
    num_shards: int
    size: int
    seconds: float
    shape: dict[str, Range]
    stores_frames: bool
    stores_sound: bool
    fields: list[Field]
    scores: dict[str, tuple[float, ...]]
    """The least, the median and the most of each score that has any values."""
    notes: dict[str, int]
    settings: dict[str, Any]
    labels: dict[str, int]
    label_counts: dict[str, int]
    failures: list[FailureGroup]
    dropped: list[DroppedGroup]
    sampled_ids: list[str]
    """The records that `keys` was read from."""
    keys: list[Key]
    versions: list[Version]
    """The published one, and then those that are kept."""


@dataclass(frozen=True)
class RecordOverview:
    id: str
    split: str
    video_path: str
    row: int
    start: float
    end: float
    labels: list[str]
    caption: str | None
    captions: list[str]
    shape: dict[str, int]
    stores_frames: bool
    stores_sound: bool
    fields: dict[str, Any]
    shard: str
    offset: int
    length: int
    keys: list[Key]


def _keys(split: Split, entries: list[Entry], records: Iterable[bytes]) -> list[Key]:
    tally = KeyTally()
    for entry, record in zip(entries, records, strict=True):
        tally.add(*parse_example(record, split.where(entry)))
    return tally.result()


def _score(split: Split, name: str) -> tuple[float, ...]:
    values = finite_scores(split.tables([name]), name)
    return least_median_most(values) if len(values) else ()


def _versions(split: Split) -> Iterator[Version]:
    counted = set[str]()
    for each in (split.description, *reversed(versions.kept_versions(split.paths))):
        own = versions.own_files(split.paths, each, split.description)
        size = sum(file.size for path, file in own.items() if path not in counted)
        counted.update(own)
        yield Version(each.version, each.published_at, each.num_examples, each.restored_from, size)


def split_overview(split: Split) -> SplitOverview:
    found, labels, total_us, shape = split.description, LabelTally(), 0, dict[str, Range]()
    with split.index() as index:
        for table in index.tables(["label", "start_us", "end_us", *_SHAPE]):
            labels.add(table)
            total_us += int(lengths_us(table).sum())
            for name in _SHAPE:
                ends = [*pc.min_max(table[name]).as_py().values(), *shape.get(name, ())]
                shape[name] = min(ends), max(ends)
        entries = index.at(spread(found.num_examples, _SAMPLED_RECORDS))
    return SplitOverview(
        is_trial=found.is_trial,
        num_examples=found.num_examples,
        num_failed=found.num_failed,
        num_dropped=found.num_dropped,
        num_clamped=found.num_clamped,
        num_silent=found.num_silent,
        num_classes=found.num_classes,
        num_shards=len(found.shards),
        size=found.size,
        seconds=total_us / MICROSECONDS,
        shape=shape,
        stores_frames=split.format.stores_frames,
        stores_sound=split.format.stores_sound and shape["num_samples"][1] > 0,
        fields=found.fields,
        scores={each.name: score for each in found.fields if each.is_score and (score := _score(split, each.name))},
        notes=found.notes,
        settings=found.settings,
        labels=found.labels,
        label_counts=labels.by_name(found),
        failures=failure_groups(split, _EXAMPLES),
        dropped=dropped_groups(split, _EXAMPLES),
        sampled_ids=[entry.id for entry in entries],
        keys=_keys(split, entries, parallel_map(split.record, entries, split.paths.output)),
        versions=list(_versions(split)),
    )


def find_record(splits: list[Split], record_id: str) -> tuple[Split, Entry]:
    """Return the one record with this id. A trial set's copy counts only if no real split has one."""
    found, storable = [], record_id.encode(errors="replace").decode()
    for split in splits:
        with split.index() as index:
            for start, table in with_starts(index.tables(["id"])):
                if (place := pc.index(table["id"], storable).as_py()) >= 0:
                    found.append((split, index.at([start + place])[0]))
                    break
    found = [pair for pair in found if not pair[0].description.is_trial] or found
    if not found:
        for split, dropped in ((each, table) for each in splits for table in each.dropped_tables(["id", "dropped_by"])):
            if (place := pc.index(dropped["id"], storable).as_py()) >= 0:
                rule = dropped["dropped_by"][place].as_py()
                raise UsageError(f"The clip {record_id!r} of {split.paths.split!r} has no record: {rule!r} dropped it.")
        names = some([split.paths.split for split in splits])
        examples = list(islice((name for split in splits for name in column_values(split, "id")), 2))
        raise UsageError(f"No record of {names} has the id {record_id!r}. Ids are like {some(examples)}.")
    if len(found) > 1:
        raise UsageError(f"The id {record_id!r} is in {some([s.paths.split for s, _ in found])}. Pass --split.")
    return found[0]


def record_overview(split: Split, entry: Entry) -> RecordOverview:
    record = split.record(entry)
    contents, facts = split.contents(entry, record), entry.facts
    return RecordOverview(
        id=entry.id,
        split=split.paths.split,
        video_path=entry.source,
        row=entry.row,
        start=facts.start_us / MICROSECONDS,
        end=facts.end_us / MICROSECONDS,
        labels=split.label_names(entry, contents),
        caption=next(iter(contents.captions), None),
        captions=contents.captions,
        shape={name: getattr(facts, name) for name in _SHAPE},
        stores_frames=split.format.stores_frames,
        stores_sound=split.format.stores_sound and facts.num_samples > 0,
        fields={field.name: field.type.summary(contents, field) for field in split.description.fields},
        shard=split.shard_path(entry.shard),
        offset=entry.offset,
        length=entry.length,
        keys=_keys(split, [entry], [record]),
    )
