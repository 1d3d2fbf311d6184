"""Foretells a build's records, size and time, by decoding a few of its rows into a temporary folder."""

import dataclasses
import math
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.failures import Failure
from clipshard.dataset.labels import number_labels
from clipshard.errors import Reason, VideoError
from clipshard.manifest.locate import find
from clipshard.records import tfrecord
from clipshard.records.rows import Row
from clipshard.steps.decoder_pool.cores import decoder_count
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.deriving import add_features
from clipshard.steps.extract.extraction import Extractor
from clipshard.steps.plan.annotating import clips_of
from clipshard.steps.plan.blobs import PublishedBlob
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import CheckedJob, Job
from clipshard.steps.plan.listing import ready_rows
from clipshard.steps.plan.planning import (
    ListedVideo,
    Planned,
    are_current,
    listed_videos,
    plan_video,
    reuse,
    without_video,
)
from clipshard.steps.plan.probe import FindEnd
from clipshard.steps.plan.requests import Batch
from clipshard.steps.plan.reuse import Published, PublishedSplit
from clipshard.steps.plan.workspace import Workspace

_PROBES, _FEWEST_PROBES, _PATIENCE_SECONDS = 24, 4, 30
_JUDGED_TOGETHER = 1000
_NEIGHBOURS = 4
"""Clips of one video share their decoding, so this many rows, or segments of a row, are timed together."""


@dataclass(frozen=True)
class Estimate:
    rows: int
    tried_rows: int
    decoded_clips: int
    records: float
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


@dataclass
class PublishedRows:
    """What becomes of the records of the rows that need no decoding."""

    total: int
    """All records of the split."""
    kept: int = 0
    size: int = 0
    dropped: int = 0
    lost: set[str] = field(default_factory=set)
    """The videos that are gone, and of which a record or a feature would go for good."""

    def add(self, clip: Clip, rule: str | None) -> None:
        if clip.lost_parts or (rule and clip.vanished):
            self.lost.add(clip.row.video_path)
        if rule:
            self.dropped += 1
        elif isinstance(clip.media, PublishedBlob):
            self.kept, self.size = self.kept + 1, self.size + clip.media.record.length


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


def _videos(rows: Sequence[Row], job: Job) -> Iterator[ListedVideo]:
    items: dict[str, list[Row | Published]] = defaultdict(list)
    for row in rows:
        items[row.video_path].append(row)
    if split := PublishedSplit.open(job):
        with closing(split):
            for path, records in split.by_video():
                items[path] += records
    return (video for listed in items.values() for video in listed_videos(listed))


def _clips_if_done(row: Row, video: ListedVideo, job: Job) -> list[Clip] | None:
    """Return a row's clips if they need no work. A remote video is taken to be unchanged, since asking takes long."""
    recipe = job.workspace.recipe
    if not (records := clips_of(row, video.records_of(row), recipe)):
        return None
    try:
        version = records[0].source_version if storage.scheme(row.location) else find(row.location, job.settings)[1]
    except VideoError as error:
        outcomes = list(without_video(row, records, error, recipe))
        clips = [each for each in outcomes if isinstance(each, Clip)]
        is_whole = len(clips) == len(outcomes)
    else:
        clips, left = reuse(row, records, recipe)
        is_whole = are_current(records, version, recipe) and left is None
    has_features = all(clip.dropped_by or len(clip.parts) == len(recipe.features) for clip in clips)
    return clips if is_whole and has_features else None


def _sorted_out(rows: Sequence[Row], job: Job) -> tuple[list[ListedVideo], PublishedRows]:
    """Return the rows that are left to do, in groups of neighbours, and what the others come to."""
    groups: list[ListedVideo] = []

    def published() -> Iterator[Clip]:
        for video in _videos(rows, job):
            left = []
            for row in sorted(video.rows, key=lambda row: row.start_us):
                if (clips := _clips_if_done(row, video, job)) is None:
                    left.append(row)
                yield from (clip for clip in clips or () if not clip.dropped_by)
            starts = range(0, len(left), _NEIGHBOURS)
            groups.extend(dataclasses.replace(video, rows=left[k : k + _NEIGHBOURS]) for k in starts)

    earlier = swap.published(job.paths)
    found, clips = PublishedRows(earlier.num_examples if earlier else 0), published()
    while some := list(islice(clips, _JUDGED_TOGETHER)):
        for clip, rule in zip(some, job.workspace.recipe.rules.verdicts(some), strict=True):
            found.add(clip, rule)
    return groups, found


def _spread(groups: list[ListedVideo]) -> list[ListedVideo]:
    """Take one group from each equal stretch: at random, as a fixed step can beat with a manifest's own pattern."""
    count, generator = min(len(groups), _PROBES), random.Random(0)
    chosen = [
        groups[generator.randrange(k * len(groups) // count, (k + 1) * len(groups) // count)] for k in range(count)
    ]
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
        found = add_features(each, workspace, pool) if isinstance(each, Clip) and not each.dropped_by else each
        if isinstance(found, Clip) and not found.dropped_by:
            found = dataclasses.replace(found, dropped_by=workspace.recipe.rules.verdicts([found])[0])
        yield found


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
    workers = max(min(decoder_count(settings), len(groups)), 1)
    with (
        tempfile.TemporaryDirectory(prefix="clipshard-estimate-") as folder,
        ThreadPoolExecutor(workers) as executor,
        closing(Pool(settings, alone=True)) as pool,
    ):

        def start_process(_: int) -> None:
            """Ask for something that fails at once, so that no row's time includes a process's start."""
            with suppress(VideoError):
                list(pool.run(FindEnd(folder)))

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
    settings = checked.job.settings
    labels = checked.label_map or number_labels(checked.label_names, {})
    rows = list(ready_rows(checked.rows, settings, settings.video_root_path or "", labels))
    bad = [row for row in rows if row.problem is not None]
    groups, published = _sorted_out([row for row in rows if row.problem is None], checked.job)
    left = sum(len(group.rows) for group in groups)
    probes = _probes(_spread(groups), checked)
    tried = sum(probe.rows for probe in probes)
    scale = left / max(tried, 1)
    failed: dict[Reason, float] = defaultdict(float, {Reason.BAD_ROW: len(bad)} if bad else {})
    examples = {Reason.BAD_ROW: f"{bad[0].video_path}: {bad[0].problem}"} if bad else {}
    for failure in (failure for probe in probes for failure in probe.failures):
        failed[failure.reason] += scale * failure.share
        examples.setdefault(failure.reason, f"{failure.video_path}: {failure.detail}")
    size, error = sum(probe.size for probe in probes), 0.0
    if len(probes) > 1:
        deviation = statistics.stdev(probe.size - probe.rows * size / tried for probe in probes)
        error = 2 * scale * deviation * math.sqrt(len(probes) * (1 - len(probes) / len(groups)))
    return Estimate(
        rows=len(rows),
        tried_rows=tried,
        decoded_clips=sum(probe.decoded for probe in probes),
        records=published.kept + scale * sum(probe.records for probe in probes),
        size=published.size + scale * size,
        size_error=error,
        failed_rows=dict(failed),
        examples=examples,
        decoding_seconds=scale * sum(probe.decoding_seconds for probe in probes),
        writing_seconds=scale * sum(probe.writing_seconds for probe in probes),
        workers=decoder_count(settings),
        reused_rows=len(rows) - len(bad) - left,
        published=published,
    )
