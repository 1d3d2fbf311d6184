"""Brings a video's rows together, with the records that the published split has from it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from clipshard.steps.plan.job import Job
from clipshard.steps.plan.planning import listed_videos
from clipshard.steps.plan.reuse import PublishedSplit
from clipshard.transforms.storage_fn import JobFn

_ByVideo = tuple[str, Any]
"""Flink can't flatten collections whose coders differ, so rows and records share this type."""


class GroupByVideo(beam.PTransform):
    """Gives ListedVideos by a shuffle. With a `job`, they have the records of its split."""

    def __init__(self, job: Job | None = None) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: Any) -> Any:
        keyed = rows | "KeyRows" >> beam.Map(lambda row: (row.video_path, row)).with_output_types(_ByVideo)
        if self._job:
            records = (
                rows.pipeline
                | beam.Impulse()
                | "ListIndex" >> beam.ParDo(_ListTables(rows.pipeline, self._job))
                | beam.Reshuffle()
                | "ReadIndex" >> beam.ParDo(_ReadTable(rows.pipeline, self._job))
                | "KeyRecords" >> beam.Map(lambda each: (each.entry.source, each)).with_output_types(_ByVideo)
            )
            keyed = (keyed, records) | "WithRecords" >> beam.Flatten()
        return keyed | beam.GroupByKey() | "SortOut" >> beam.FlatMapTuple(lambda _, items: listed_videos(items))


class GroupInMemory(beam.PTransform):
    """Does the same on one machine, where a bundle has all the rows, and a shuffle would only pickle them."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: Any) -> Any:
        return rows | "Group" >> beam.ParDo(_Group(rows.pipeline, self._job))


class _ListTables(JobFn):
    def process(self, _: bytes) -> Iterator[int]:
        if split := PublishedSplit.open(self.job):
            split.close()
            yield from range(split.num_tables)


class _ReadTable(JobFn):
    def start_bundle(self) -> None:
        self._split: PublishedSplit | None = None

    def process(self, number: int) -> Iterator[Any]:
        self._split = self._split or PublishedSplit.open(self.job)
        if self._split:
            yield from self._split.of_table(number)

    def finish_bundle(self) -> None:
        if self._split:
            self._split.close()


class _Group(JobFn):
    def start_bundle(self) -> None:
        self._videos: dict[str, list[Any]] = {}

    def process(self, row: Any) -> None:
        self._videos.setdefault(row.video_path, []).append(row)

    def finish_bundle(self) -> Iterator[Any]:
        window = GlobalWindows.windowed_value(None)
        if split := PublishedSplit.open(self.job):
            with closing(split):
                for path, records in split.by_video():
                    if rows := self._videos.pop(path, None):
                        yield from map(window.with_value, listed_videos([*rows, *records]))
        for path in list(self._videos):
            yield from map(window.with_value, listed_videos(self._videos.pop(path)))
