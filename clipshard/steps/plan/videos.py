"""Brings the rows that name one video together with the records that the published split has from it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.claim import own_claim
from clipshard.errors import BuildError
from clipshard.links.locations import under
from clipshard.manifest import read_manifest
from clipshard.records.rows import Row
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import ready_rows
from clipshard.steps.plan.probe import Times
from clipshard.steps.plan.published import Published, PublishedSplit


@dataclass(frozen=True)
class ListedVideo:
    """The rows that name one location, and the published records from its path."""

    location: str = field(repr=False)
    rows: list[Row]
    records: Mapping[Times, Mapping[str, list[Published]]]
    """By their row's times, then by their row's id."""
    shares_path: bool
    """Links that differ only in their secrets share a path, so a record may be another link's."""

    def records_of(self, row: Row, version: str | None) -> list[Published]:
        """Where links share a path, only the file's version shows that a record is this link's."""
        by_id = self.records.get((row.start_us, row.end_us), {})
        records = by_id.get(row.id) or next(iter(by_id.values()), [])
        return [] if self.shares_path and any(each.entry.source_version != version for each in records) else records


def listed_videos(items: Iterable[Row | Published]) -> list[ListedVideo]:
    """Sort out the rows and the records that have one path."""
    rows: dict[str, list[Row]] = {}
    bad_rows: list[Row] = []
    records: dict[Times, dict[str, list[Published]]] = {}
    for item in items:
        if isinstance(item, Row):
            (rows.setdefault(item.location, []) if item.problem is None else bad_rows).append(item)
        else:
            entry = item.entry
            records.setdefault((entry.row_start_us, entry.row_end_us), {}).setdefault(entry.row_id, []).append(item)
    videos = [ListedVideo(location, group, records, len(rows) > 1) for location, group in rows.items()]
    if bad_rows:  # They have no location, and yet it matters whether their records' video is still there.
        first = bad_rows[0]
        videos.append(ListedVideo(next(iter(rows), under(first.root)(first.video_path)), bad_rows, records, False))
    return videos


def videos_in_memory(rows: Iterable[Row], job: Job) -> Iterator[ListedVideo]:
    """Group all of a build's rows in this process."""
    by_path: dict[str, list[Row]] = {}
    for row in rows:
        by_path.setdefault(row.video_path, []).append(row)
    if split := PublishedSplit.open(job):
        with closing(split):
            for path, records in split.by_video():
                if listed := by_path.pop(path, None):
                    yield from listed_videos([*listed, *records])
    for path in list(by_path):
        yield from listed_videos(by_path.pop(path))


def rows_of(job: Job) -> Iterator[Row]:
    """Yield a build's rows, with the root and the label numbers that its launcher chose."""
    settings, path = job.settings, job.settings.csv_path or ""
    if swap.begun_by(job.paths, job.run_id):  # Flink starts a job over when it loses a worker, however near the end.
        return
    rows = read_manifest(settings).rows
    if storage.stat(path).version != job.manifest_version:
        raise BuildError(f"{path} changed after the build had checked it. Run the same command again.")
    yield from ready_rows(rows, settings, settings.video_root_path or "", own_claim(job.paths, job.run_id).labels)
