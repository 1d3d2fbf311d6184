"""Foretells a build's records, size and time, by decoding a few of its rows into a temporary folder."""

import dataclasses
import math
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain

from clipshard import storage
from clipshard.dataset.failures import Failure
from clipshard.dataset.labels import number_labels
from clipshard.errors import Reason, VideoError
from clipshard.flow import GROUP_ROWS, LocalFlow
from clipshard.records import tfrecord
from clipshard.records.rows import Row
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.deriving import add_features
from clipshard.steps.extract.extraction import Extractor
from clipshard.steps.plan.blobs import PublishedBlob
from clipshard.steps.plan.checking import CheckedJob
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import fixed_labels
from clipshard.steps.plan.matching import match
from clipshard.steps.plan.planning import Planned, find_source, plan_video
from clipshard.steps.plan.probe import Ask
from clipshard.steps.plan.published import clips_of
from clipshard.steps.plan.requests import Batch
from clipshard.steps.plan.reuse import SourceState, decide
from clipshard.steps.plan.videos import ListedVideo
from clipshard.steps.plan.workspace import Workspace
from clipshard.steps.publish.placing import shard_count
from clipshard.steps.publish.refusal import Losses, reason_to_refuse
from clipshard.storage.spill import Spill

_PROBES, _FEWEST_PROBES, _PATIENCE_SECONDS = 24, 4, 30
_NEIGHBOURS = 4
"""Clips of one video share their decoding, so this many rows, or segments of a row, are timed together."""


@dataclass(frozen=True)
class Estimate:
    rows: int
    tried_rows: int
    decoded_clips: int
    records: float
    shards: int
    size: float
    size_error: float
    """Twice the standard error that the choice of rows gives."""
    failed_rows: dict[Reason, float]
    examples: dict[Reason, str]
    decoding_seconds: float
    """For one worker."""
    writing_seconds: float
    workers: int
    reused_rows: int
    """Rows whose published records need no work. They count towards `records` and `size`, and take no time."""
    published: "PublishedRows"
    refusal: str | None
    """Why the build would publish nothing."""


@dataclass
class PublishedRows:
    """What becomes of the clips of the rows that need no work."""

    kept: int = 0
    size: int = 0
    dropped: int = 0
    """The published records that a rule takes out."""
    dropped_rows: int = 0
    """The rows that their columns drop, and that have no records."""
    lost: set[str] = field(default_factory=set)
    lost_parts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, published: Sequence[Clip], kept: Sequence[Clip]) -> None:
        staying = [clip for clip in kept if not clip.dropped_by]
        self.kept += len(staying)
        self.size += sum(clip.media.record.length for clip in staying if isinstance(clip.media, PublishedBlob))
        self.dropped += sum(bool(clip.media) for clip in published) - len(staying)
        self.dropped_rows += kept[0].is_dropped_row and not any(clip.media for clip in published)
        self.lost.update(clip.row.video_path for clip in kept if clip.is_lost)
        for clip in staying:
            for name in clip.given_up:
                self.lost_parts.setdefault(name, []).append(clip.row.video_path)


@dataclass
class _Probe:
    """What a few neighbouring rows of one video come to."""

    rows: int
    decoded: int = 0
    records: float = 0
    size: float = 0
    decoding_seconds: float = 0
    writing_seconds: float = 0
    failures: list[Failure] = field(default_factory=list)

    def add(self, outcome: Clip | Failure, weight: float, folder: str) -> None:
        if isinstance(outcome, Failure):
            self.failures.append(dataclasses.replace(outcome, share=outcome.share * weight))
            return
        if outcome.dropped_by:
            self.decoded += outcome.decoded
            return
        began, record = time.monotonic(), outcome.record()
        storage.write(storage.join(folder, "record"), record)
        self.writing_seconds += weight * (time.monotonic() - began)
        self.decoded += 1
        self.records += weight
        self.size += weight * (tfrecord.HEADER + len(record) + tfrecord.FOOTER)


@dataclass
class _Left:
    """The rows that are left to do, in groups of neighbours, and those that can't be used."""

    groups: Spill = field(default_factory=Spill)
    counts: Counter[int] = field(default_factory=Counter)
    """Both are by the stretch of the list in which a group begins."""
    rows: int = 0
    bad_rows: int = 0
    first_bad: Row | None = None

    def add(self, video: ListedVideo, rows: list[Row]) -> None:
        self.rows += len(rows)
        for start in range(0, len(rows), _NEIGHBOURS):
            group = dataclasses.replace(video, rows=rows[start : start + _NEIGHBOURS])
            self.groups.add(key := rows[start].position // GROUP_ROWS, group)
            self.counts[key] += 1

    def at(self, place: int) -> ListedVideo:
        for key, count in sorted(self.counts.items()):
            if place < count:
                return sorted(self.groups.values(key), key=lambda group: group.rows[0].position)[place]  # type: ignore[no-any-return]
            place -= count
        raise IndexError(place)


def _sorted_out(videos: Iterable[ListedVideo], job: Job, pool: Pool) -> tuple[_Left, PublishedRows]:
    recipe, left, found = job.workspace.recipe, _Left(), PublishedRows()
    for video in videos:
        if video.rows[0].problem is not None:
            left.bad_rows += len(video.rows)
            left.first_bad = min([left.first_bad or video.rows[0], *video.rows], key=lambda row: row.position)
            continue
        rows, source = [], _source(video, job, pool)
        for row in sorted(video.rows, key=lambda row: row.start_us):
            published = clips_of(row, video.records_of(row, source.version), recipe)
            if (decision := decide(row, published, source, recipe, video.versions_of(row))).is_done(recipe):
                found.add(published, decision.kept)
            else:
                rows.append(row)
        left.add(video, rows)
    return left, found


def _source(video: ListedVideo, job: Job, pool: Pool) -> SourceState:
    """A remote video is taken to be unchanged, since asking takes long."""
    records = (each for by_id in video.records.values() for group in by_id.values() for each in group)
    version = next(
        filter(None, chain((each.entry.source_version for each in records), *video.made_from.values())), None
    )
    return (
        find_source(video, job.workspace, pool)[1]
        if version and not storage.scheme(video.location)
        else SourceState(version)
    )


def _spread(left: _Left) -> list[ListedVideo]:
    """Take one group from each equal stretch: at random, as a fixed step can beat with a manifest's own pattern."""
    count, generator = min(groups := left.counts.total(), _PROBES), random.Random(0)
    chosen = [left.at(generator.randrange(k * groups // count, (k + 1) * groups // count)) for k in range(count)]
    generator.shuffle(chosen)  # So that the first few are spread too, if time runs out.
    return chosen


def _thinned(batches: list[Batch]) -> Iterator[tuple[Planned, float]]:
    """Yield what to decode of one video's batches, and how many clips each decoded one stands for."""
    requests = [request for batch in batches for request in batch.requests]
    inner = [request for request in requests if request.segment < request.segments - 1]
    if len(inner) <= 2 * _NEIGHBOURS:
        yield from ((batch, 1) for batch in batches)
        return
    # A row's last segment is shorter than the rest, and is the one that a cut file fails.
    last = tuple(request for request in requests if request.segment >= request.segments - 1)
    yield dataclasses.replace(batches[0], requests=last), 1
    for start in (len(inner) // 4, len(inner) * 3 // 4):
        part = tuple(inner[start - _NEIGHBOURS // 2 : start + _NEIGHBOURS // 2])
        yield dataclasses.replace(batches[0], requests=part), len(inner) / (2 * _NEIGHBOURS)


def _outcomes(work: Planned, workspace: Workspace, pool: Pool) -> Iterator[Clip | Failure]:
    for each in [work] if isinstance(work, Clip | Failure) else Extractor(workspace, pool).extract(work):
        yield add_features(each, workspace, pool) if isinstance(each, Clip) else each


def _probe(video: ListedVideo, shared: Workspace, pool: Pool) -> _Probe:
    folder = tempfile.mkdtemp(dir=shared.folder)
    workspace = dataclasses.replace(shared, folder=folder, shots_folder=folder)
    began, probe = time.monotonic(), _Probe(len(video.rows))
    planned = list(plan_video(video, workspace, pool))
    probe.decoding_seconds = time.monotonic() - began
    others = ((each, 1.0) for each in planned if not isinstance(each, Batch))
    for work, weight in [*others, *_thinned([each for each in planned if isinstance(each, Batch)])]:
        began = time.monotonic()
        outcomes = list(_outcomes(work, workspace, pool))
        probe.decoding_seconds += weight * (time.monotonic() - began)
        for outcome in outcomes:
            probe.add(outcome, weight, folder)
    storage.delete_tree(folder)
    return probe


def _probes(groups: list[ListedVideo], checked: CheckedJob) -> list[_Probe]:
    settings = dataclasses.replace(checked.job.settings, download_cache=None)
    recipe = dataclasses.replace(checked.job.workspace.recipe, settings=settings)
    workers = max(min(settings.worker_count, len(groups)), 1)
    with (
        tempfile.TemporaryDirectory(prefix="clipshard-estimate-") as folder,
        ThreadPoolExecutor(workers) as executor,
        closing(Pool(settings, alone=True)) as pool,
    ):

        def start_process(_: int) -> None:
            """Ask for something that fails at once, so that no row's time includes a process's start."""
            with suppress(VideoError):
                list(pool.run(Ask("find_end", folder)))

        def try_group(number: int) -> _Probe | None:
            in_time = number < _FEWEST_PROBES or time.monotonic() < deadline
            return (
                _probe(groups[number], Workspace(recipe, folder, folder, checked.job.run_id), pool) if in_time else None
            )

        list(executor.map(start_process, range(workers)))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        return [probe for probe in executor.map(try_group, range(len(groups))) if probe]


def estimate(checked: CheckedJob) -> Estimate:
    """Estimate what the split will be, and the time that it takes to do what is not yet published."""
    # It has no claim to make sure of.
    job, listing, indexed = dataclasses.replace(checked.job, last_look=math.inf), checked.listing, checked.indexed
    assert indexed
    settings, earlier = job.settings, indexed.earlier
    labels = fixed_labels(listing.label_names, settings) or number_labels(listing.label_names, {})
    videos = match(LocalFlow(), job, checked.read, indexed, labels, takes_unchanged=False)["videos"]
    with closing(Pool(settings, alone=True)) as pool:
        left, published = _sorted_out(videos, job, pool)
    probes = _probes(_spread(left), checked)
    tried, bad = sum(probe.rows for probe in probes), left.first_bad
    scale = left.rows / max(tried, 1)
    failed: dict[Reason, float] = defaultdict(float, {Reason.BAD_ROW: left.bad_rows} if bad else {})
    examples = {Reason.BAD_ROW: f"{bad.video_path}: {bad.problem}"} if bad else {}
    for failure in (failure for probe in probes for failure in probe.failures):
        failed[failure.reason] += scale * failure.share
        examples.setdefault(failure.reason, f"{failure.video_path}: {failure.detail}")
    size, error = sum(probe.size for probe in probes), 0.0
    if len(probes) > 1:
        deviation = statistics.stdev(probe.size - probe.rows * size / tried for probe in probes)
        error = 2 * scale * deviation * math.sqrt(len(probes) * (1 - len(probes) / left.counts.total()))
    records = published.kept + scale * sum(probe.records for probe in probes)
    total, lost = earlier.num_examples if earlier else 0, tuple(sorted(published.lost))
    losses = Losses(total, lost=lost, num_lost=len(lost), dropped=published.dropped, lost_parts=published.lost_parts)
    dropped = published.dropped + published.dropped_rows
    return Estimate(
        rows=job.num_rows,
        tried_rows=tried,
        decoded_clips=sum(probe.decoded for probe in probes),
        records=records,
        shards=shard_count(settings, job.num_rows, published.size + scale * size, earlier),
        size=published.size + scale * size,
        size_error=error,
        failed_rows=dict(failed),
        examples=examples,
        decoding_seconds=scale * sum(probe.decoding_seconds for probe in probes),
        writing_seconds=scale * sum(probe.writing_seconds for probe in probes),
        workers=settings.worker_count,
        reused_rows=job.num_rows - left.bad_rows - left.rows - published.dropped_rows,
        published=published,
        refusal=reason_to_refuse(job, losses, records, dropped, sum(failed.values())),
    )
