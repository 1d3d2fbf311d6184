"""Manifest to Rows."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.claim import own_claim
from clipshard.dataset.labels import number_labels
from clipshard.errors import BuildError
from clipshard.manifest import read_manifest
from clipshard.manifest.locate import choose_root
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.settings.config import Config
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import fixed_labels, label_names, ready_rows
from clipshard.transforms.arguments import FOR_READING, settings_of
from clipshard.transforms.storage_fn import JobFn, StorageFn

log = logging.getLogger("clipshard")

_PATHS = ("csv_path", "video_root_path", "label_map")


class ReadManifest(beam.PTransform):
    """Reads a manifest into Rows, on a worker, so that the graph does not grow with it.

    Labels are numbered by `label_map`, or else from this manifest alone. A build passes its Job for `csv_path`, and
    gets the root and the label numbers that its launcher chose.
    """

    def __init__(self, csv_path: str | os.PathLike[str] | Job, config: Config = None, **settings: Any) -> None:
        super().__init__()
        self._source: Job | Settings
        if isinstance(csv_path, Job):
            self._source = csv_path
            return
        chosen = settings_of("ReadManifest", config, settings | {"csv_path": csv_path}, FOR_READING)
        # A worker's current folder is not the launcher's.
        whole: dict[str, Any] = {name: storage.absolute(path) for name in _PATHS if (path := getattr(chosen, name))}
        self._source = dataclasses.replace(chosen, **whole)

    def expand(self, begin: Any) -> "beam.PCollection[Row]":
        source = self._source
        read = _ReadChecked(begin.pipeline, source) if isinstance(source, Job) else _Read(begin.pipeline, source)
        return begin | beam.Impulse() | "Read" >> beam.ParDo(read)


class _Read(StorageFn):
    def __init__(self, pipeline: Any, settings: Settings) -> None:
        super().__init__(pipeline)
        self._settings = settings

    def process(self, _: bytes) -> Iterator[Any]:
        settings, manifest = self._settings, read_manifest(self._settings)
        for warning in manifest.warnings:
            log.warning("%s", warning)
        names = label_names(manifest.rows)
        labels = fixed_labels(names, settings) or number_labels(names, {})
        yield from ready_rows(manifest.rows, settings, choose_root(manifest.rows, settings), labels)


class _ReadChecked(JobFn):
    def process(self, _: bytes) -> Iterator[Any]:
        job, path = self.job, self.job.settings.csv_path or ""
        # Flink starts a job over when it loses a worker, however near the end.
        if swap.begun_by(job.paths, job.run_id):
            return
        rows = read_manifest(job.settings).rows
        if storage.stat(path).version != job.manifest_version:
            raise BuildError(f"{path} changed after the build had checked it. Run the same command again.")
        labels = own_claim(job.paths, job.run_id).labels
        yield from ready_rows(rows, job.settings, job.settings.video_root_path or "", labels)
