"""Brings a video's rows together, with the records that the published split has from it."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard.records.rows import Row
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.published import Published, PublishedSplit
from clipshard.steps.plan.videos import listed_videos, rows_of, videos_in_memory
from clipshard.transforms.storage_fn import StorageFn, once


def group_by_video(items: Any) -> Any:
    """Take Rows, and perhaps Published records among them, and return ListedVideos."""
    keyed = items | "Key" >> beam.Map(_by_video).with_output_types(tuple[str, Any])
    return keyed | beam.GroupByKey() | "SortOut" >> beam.FlatMapTuple(lambda _, group: listed_videos(group))


@beam.ptransform_fn
def list_videos(begin: Any, job: Job, in_memory: bool) -> Any:
    """Give a build's ListedVideos. `in_memory` is for a runner on which a shuffle would only hold all rows twice."""
    if in_memory:
        return once(begin.pipeline, "Read", lambda: videos_in_memory(rows_of(job), job))
    items = once(begin.pipeline, "ReadManifest", rows_of, job)
    if job.workspace.is_rebuild:
        tables = once(begin.pipeline, "ListIndex", _tables, job) | beam.Reshuffle()
        items = (items, tables | "ReadIndex" >> beam.ParDo(_ReadTable(begin.pipeline), job)) | beam.Flatten()
    return group_by_video(items)


def _by_video(item: Row | Published) -> tuple[str, Any]:
    return item.video_path if isinstance(item, Row) else item.entry.source, item


def _tables(job: Job) -> Iterator[int]:
    if split := PublishedSplit.open(job):
        split.close()
        yield from range(split.num_tables)


class _ReadTable(StorageFn):
    def start_bundle(self) -> None:
        self._split: PublishedSplit | None = None

    def process(self, number: int, job: Job) -> Iterator[Any]:
        self._split = self._split or PublishedSplit.open(job)
        if self._split:
            yield from self._split.of_table(number)

    def finish_bundle(self) -> None:
        if self._split:
            self._split.close()
