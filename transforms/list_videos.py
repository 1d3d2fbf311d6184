"""Brings a video's rows together, with the records that the published split has from it."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard.records.rows import Row
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.published import Published, PublishedSplit
from clipshard.steps.plan.videos import listed_videos, rows_of, videos_in_memory
from clipshard.transforms.storage_fn import JobFn


class GroupByVideo(beam.PTransform):
    """Takes Rows, and perhaps Published records among them, and gives ListedVideos."""

    def expand(self, items: Any) -> Any:
        keyed = items | "Key" >> beam.Map(_by_video).with_output_types(tuple[str, Any])
        return keyed | beam.GroupByKey() | "SortOut" >> beam.FlatMapTuple(lambda _, group: listed_videos(group))


class ListVideos(beam.PTransform):
    """Gives a build's ListedVideos, by a shuffle of its rows and of its split's index."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, begin: Any) -> Any:
        pipeline, job = begin.pipeline, self._job
        start = begin | beam.Impulse()
        items = start | "ReadManifest" >> beam.ParDo(_ReadRows(pipeline, job))
        if job.workspace.is_rebuild:
            tables = start | "ListIndex" >> beam.ParDo(_ListTables(pipeline, job)) | beam.Reshuffle()
            items = (items, tables | "ReadIndex" >> beam.ParDo(_ReadTable(pipeline, job))) | beam.Flatten()
        return items | GroupByVideo()


class ListVideosInMemory(ListVideos):
    """Gives the same from one call, for a runner on which a shuffle would only pickle all rows and hold them twice."""

    def expand(self, begin: Any) -> Any:
        return begin | beam.Impulse() | "Read" >> beam.ParDo(_ReadVideos(begin.pipeline, self._job))


def _by_video(item: Row | Published) -> tuple[str, Any]:
    return item.video_path if isinstance(item, Row) else item.entry.source, item


class _ReadRows(JobFn):
    def process(self, _: bytes) -> Iterator[Any]:
        return rows_of(self.job)


class _ReadVideos(JobFn):
    def process(self, _: bytes) -> Iterator[Any]:
        return videos_in_memory(rows_of(self.job), self.job)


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
