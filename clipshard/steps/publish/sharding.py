"""Writes one shard of a build, and one part of its index."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import xxhash

from clipshard import storage
from clipshard.dataset.description import Checksummed, Description, File
from clipshard.dataset.entries import SCHEMA, Line, getter, part_places, rows_of_table, to_table
from clipshard.dataset.index import from_bytes, ranges_of, to_bytes, to_parquet, with_scores
from clipshard.flow import Sent
from clipshard.records import tfrecord
from clipshard.records.outline import needs_outline, outline_of
from clipshard.steps.plan.blobs import PublishedRecord, load_all
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.matching import Member
from clipshard.steps.plan.tally import Tally
from clipshard.steps.plan.watch import Step
from clipshard.steps.publish.placing import order_of
from clipshard.steps.publish.staged_files import NewFile, new_path, staged
from clipshard.steps.publish.verdict import Plan

Sink = Callable[[str, Callable[[bytes], object]], AbstractContextManager[Callable[[bytes], object]]]
"""Opens a TFRecord file at a path, and gives the function that writes a record. The file's bytes, as they are
written, also go to the function that it is passed."""

_PLACE = ("offset", "length", "outline_length", "checksum", "outline_checksum", "part_places")
"""The columns that are known only once a record is written."""
_published = getter("offset", "length", "checksum", "head_hash", "outline_length")
_parts = getter("parts", "media_length")
_offset, _length, _segment, _id = map(getter, ("offset", "length", "segment", "id"))


@dataclass(frozen=True)
class NewShard(NewFile):
    number: int


@dataclass(frozen=True)
class NewPart(NewFile):
    """A part of the index, and what the description says of its records."""

    tally: Tally
    ranges: dict[str, list[float]]
    ids_checksums: dict[int, str]


def write_shard(
    number: int, batches: Iterable[list[Member]], job: Job, plan: Plan, earlier: Description | None, sink: Sink
) -> Sent:
    """Write a shard to the build's own folder, unless the published one has the same records."""
    paths, settings, members = job.paths, job.settings, [member for batch in batches for member in batch]
    name = paths.shard_name(number, plan.placement.count)
    old, file = earlier.shards[number] if earlier and len(earlier.shards) == plan.placement.count else None, None
    with suppress(FileNotFoundError):
        file = storage.stat(paths.file(name)) if old else None
    is_unchanged = not any(new for _, _, new in members) and sum(_length(line) for line, _, _ in members) == (
        old and old.size
    )
    if old and file and is_unchanged and file.size == old.size:
        lines = sorted((line for line, _, _ in members), key=_offset)
        shard, table = (
            NewShard(File(name, old.size, old.checksum, len(lines), file.version), None, number),
            to_table(lines),
        )
    else:
        seed, waiting = settings.seed if settings.shuffle_csv else None, new_path(job, number)
        members.sort(key=lambda member: order_of(member[1], _segment(member[0]), _id(member[0]), seed))
        with job.noting_damage():
            table, written = _write(job, members, paths.file(name), waiting, sink)
        shard = NewShard(File(name, written.size, written.digest.hexdigest(), len(members)), waiting, number)
        # With `recheck`, an unchanged version does not vouch for the published file's bytes.
        if old and file and (old.checksum, old.version) == (shard.file.checksum, file.version) and not settings.recheck:
            storage.delete(waiting)
            shard = NewShard(old, None, number)
        else:
            storage.make_durable(waiting)  # Its staged media are about to go.
    if job.progress:
        job.progress.advance(Step.WRITING, 1)
    yield "files", 0, shard
    if members:
        table = with_scores(_with_column(table, "shard", [number] * len(table)), plan.scores)
        yield "entries", number // plan.placement.shards_a_part, (number, to_bytes(table))


def _with_column(table: Any, name: str, values: Sequence[Any]) -> Any:
    return table.set_column(SCHEMA.names.index(name), name, pa.array(values, SCHEMA.field(name).type))


def _write(job: Job, members: Sequence[Member], published: str, path: str, sink: Sink) -> tuple[Any, Checksummed]:
    places, written = [], Checksummed()
    with sink(path, written.write) as write, ExitStack() as stack:
        # The records that stay are read from one open file, which takes few requests.
        source = cache(lambda: stack.enter_context(storage.open_file(published)))

        def read(offset: int, length: int) -> bytes:
            source().seek(offset)
            return source().read(length)

        for line, _, new in members:
            job.check_running()
            if new:
                parts = [new[0], *load_all(new[1])]
            else:
                old = PublishedRecord(published, *_published(line))
                parts = [memoryview(old.read(read))[: -old.outline_length or None]]
            offset, outline = written.size, outline_of(parts) if needs_outline(parts) else b""
            write(record := b"".join([*parts, outline]))
            checksums = int.from_bytes(written.tail, "little"), tfrecord.checksum(outline) if outline else 0
            places.append(
                (offset, written.size - offset, len(outline), *checksums, _part_places(record, len(outline), line))
            )
    table = to_table([line for line, _, _ in members])
    for number, name in enumerate(_PLACE):
        table = _with_column(table, name, [place[number] for place in places])
    return table, written


def _part_places(record: bytes, outline_length: int, line: Line) -> tuple[int, ...]:
    parts, media_length = _parts(line)
    return part_places(record, len(record) - outline_length - media_length, [part["length"] for part in parts])


def write_part(
    number: int, shards: Iterable[tuple[int, bytes]], job: Job, plan: Plan, earlier: Description | None
) -> Sent:
    tables, placement = {shard: from_bytes(data) for shard, data in sorted(shards)}, plan.placement
    table = pa.concat_tables(tables.values())
    name, data = (
        job.paths.part_name(job.paths.index, number, -(-placement.count // placement.shards_a_part)),
        to_parquet(table),
    )
    new = staged(job, name, len(table), lambda: [data], earlier.index if earlier else ())
    ids = {
        shard: xxhash.xxh3_64_hexdigest(ascii([*rows_of_table(own.select(["id"]))]).encode())
        for shard, own in tables.items()
    }
    yield "files", 0, NewPart(new.file, new.path, _tally(table), ranges_of(table), ids)


def _tally(table: Any) -> Tally:
    import pyarrow.compute as pc

    silent = pc.and_(pc.greater(table["sample_rate"], 0), pc.invert(table["has_audio"]))
    notes = table["notes"], pc.struct_field(pc.list_flatten(table["parts"]), "notes")
    return Tally(
        Counter(clamped=pc.sum(table["clamped"]).as_py(), silent=pc.sum(silent).as_py()),
        notes=Counter(note for column in notes for note in pc.list_flatten(column).to_pylist()),
    )
