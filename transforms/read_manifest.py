"""Manifest to Rows."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.labels import number_labels
from clipshard.manifest import read_manifest
from clipshard.manifest.locate import choose_root
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.settings.config import Config
from clipshard.steps.plan.listing import fixed_labels, label_names, ready_rows
from clipshard.transforms.arguments import FOR_READING, settings_of
from clipshard.transforms.storage_fn import StorageFn

log = logging.getLogger("clipshard")

_PATHS = ("csv_path", "video_root_path", "label_map")


class ReadManifest(beam.PTransform):
    """Reads a manifest into Rows, on a worker, so that the graph does not grow with it.

    Labels are numbered by `label_map`, or else from this manifest alone.
    """

    def __init__(self, csv_path: str | os.PathLike[str], config: Config = None, **settings: Any) -> None:
        super().__init__()
        chosen = settings_of("ReadManifest", config, settings | {"csv_path": csv_path}, FOR_READING)
        # A worker's current folder is not the launcher's.
        whole: dict[str, Any] = {name: storage.absolute(path) for name in _PATHS if (path := getattr(chosen, name))}
        self._settings = dataclasses.replace(chosen, **whole)

    def expand(self, begin: Any) -> "beam.PCollection[Row]":
        return begin | beam.Impulse() | "Read" >> beam.ParDo(_Read(begin.pipeline, self._settings))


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
