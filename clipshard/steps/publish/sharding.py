"""Places clips in shards, and writes one shard of a build with its part of the index."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby, islice

import xxhash

from clipshard import storage
from clipshard.dataset.description import Checksummed, Description, Shard
from clipshard.dataset.entries import Entry, head_hash
from clipshard.dataset.index import to_part
from clipshard.records import tfrecord
from clipshard.records.fields import Field
from clipshard.steps.plan.blobs import PublishedBlob, PublishedRecord, load_all
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import shuffle_key

Sink = Callable[[str, Callable[[bytes], object]], AbstractContextManager[Callable[[bytes], object]]]
"""Opens a TFRecord file at a path, and gives the function that writes a record. The file's bytes, as they are
written, also go to the function that it is passed."""

NAMED_VIDEOS = 5


@dataclass(frozen=True)
class Tally:
    """What the description says about some clips."""

    clips: Counter[str]
    """How many were decoded, clamped, silent and vanished."""
    vanished_paths: set[str]
    lost_parts: set[tuple[str, str]]
    """Each part that would be lost for good, with its video. This and `vanished_paths` name only the first few."""
    computed: Counter[str]
    notes: Counter[str]
    video_notes: set[tuple[str, int]]
    """Each note that is counted once a video, with a hash of that video's path."""
    fields: set[Field]

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Tally":
        lost = first_few((name, clip.row.video_path) for clip in clips for name in clip.given_up)
        return cls(
            clips=Counter(
                decoded=sum(clip.decoded for clip in clips),
                clamped=sum(clip.facts.clamped for clip in clips),
                silent=sum(bool(clip.facts.sample_rate) and not clip.facts.has_audio for clip in clips),
                vanished=sum(clip.vanished for clip in clips),
            ),
            vanished_paths=set(sorted({clip.row.video_path for clip in clips if clip.vanished})[:NAMED_VIDEOS]),
            lost_parts={(name, path) for name, paths in lost.items() for path in paths},
            computed=Counter(part.name for clip in clips for part in clip.parts if part.computed),
            notes=Counter(str(note) for clip in clips for note in clip.notes()),
            video_notes={(str(note), _hash(clip.row.video_path)) for clip in clips for note in clip.row.notes},
            fields={field for clip in clips for part in clip.parts for field in part.fields},
        )

    @classmethod
    def sum(cls, parts: Iterable["Tally"]) -> "Tally":
        total = cls.of([])
        for each in parts:
            for name, value in vars(each).items():
                getattr(total, name).update(value)
        return total


def _hash(path: str) -> int:
    return xxhash.xxh3_64_intdigest(path.encode(errors="surrogatepass"))


def first_few(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = groupby(sorted(set(pairs)), key=lambda pair: pair[0])
    return {name: [path for _, path in islice(group, NAMED_VIDEOS)] for name, group in groups}


@dataclass(frozen=True)
class NewShard:
    number: int
    shard: Shard
    path: str | None
    """Where the new file waits, or None if the published one stays."""
    index_part: str
    tally: Tally


def shard_of(clip: Clip, num_shards: int) -> int:
    return (clip.row.position + clip.segment) % num_shards


def in_order(clips: Iterable[Clip], shuffle_seed: int | None) -> list[Clip]:
    if shuffle_seed is None:
        return sorted(clips, key=lambda clip: (clip.row.position, clip.segment, clip.id))
    return sorted(clips, key=lambda clip: shuffle_key(shuffle_seed, clip.id))


def _unchanged_record(clip: Clip) -> PublishedRecord | None:
    """Return the published record that is, byte for byte, the clip's."""
    blobs, head = clip.blobs(), clip.head()
    records = {blob.record if isinstance(blob, PublishedBlob) else None for blob in blobs}
    if len(records) > 1 or (record := records.pop()) is None:
        return None
    length = tfrecord.HEADER + len(head) + sum(blob.length for blob in blobs) + tfrecord.FOOTER
    return record if (record.head_hash, record.length) == (head_hash(head), length) else None


def _as_published(clips: list[Clip], number: int, path: str, size: int) -> list[Entry] | None:
    """Return the entries if the file at `path` holds just these records already."""
    entries, offset = [], 0
    for clip in clips:
        if (record := _unchanged_record(clip)) is None or (record.path, record.offset) != (path, offset):
            return None
        entries.append(clip.entry(number, record))
        offset += record.length
    return entries if offset == size else None


def _write(job: Job, clips: list[Clip], number: int, path: str, sink: Sink) -> tuple[list[Entry], Checksummed]:
    entries, written = [], Checksummed()
    with sink(path, written.write) as write:
        for clip in clips:
            job.check_running()
            head, offset = clip.head(), written.size
            write(b"".join([head, *load_all(clip.blobs())]))
            checksum = int.from_bytes(written.tail, "little")
            place = PublishedRecord(path, offset, written.size - offset, checksum, head_hash(head))
            entries.append(clip.entry(number, place))
    return entries, written


def write_shard(job: Job, earlier: Description | None, number: int, clips: list[Clip], sink: Sink) -> NewShard:
    """Write a shard to the build's own folder, unless the published one has the same contents."""
    paths, count = job.paths, job.settings.num_shards
    name = paths.shard_name(number, count)
    # Each attempt has a name of its own, so a retried or duplicated bundle disturbs no other.
    waiting = storage.join(paths.run(job.run_id), f"{number}-{uuid.uuid4().hex[:12]}")
    old = earlier.shards[number] if earlier and len(earlier.shards) == count else None
    file = storage.stat(paths.file(name)) if old and storage.exists(paths.file(name)) else None
    entries = _as_published(clips, number, paths.file(name), file.size) if file else None
    if old and file and entries is not None and file.size == old.size:
        shard, path = Shard(name, old.size, old.checksum, len(clips), file.version), None
    else:
        entries, written = _write(job, clips, number, waiting, sink)
        shard, path = Shard(name, written.size, written.digest.hexdigest(), len(clips)), waiting
        # With `recheck`, an unchanged version does not vouch for the published file's bytes.
        if old and file and (old.checksum, old.version) == (shard.checksum, file.version) and not job.settings.recheck:
            storage.delete(waiting)
            shard, path = old, None
        else:
            storage.make_durable(waiting)  # Its staged media, and any earlier shard, are about to go.
    storage.write(f"{waiting}.index", to_part(entries))
    return NewShard(number, shard, path, f"{waiting}.index", Tally.of(clips))
