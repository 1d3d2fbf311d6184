"""Manifest to Rows."""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.labels import number_labels
from clipshard.errors import log
from clipshard.manifest import read_manifest
from clipshard.manifest.locate import choose_root
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.settings.config import Config
from clipshard.steps.plan.listing import fixed_labels, label_names, ready_rows
from clipshard.transforms.arguments import FOR_READING, settings_of
from clipshard.transforms.storage_fn import once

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
        return once(begin.pipeline, "Read", _rows, self._settings)


def _rows(settings: Settings) -> Iterator[Row]:
    manifest = read_manifest(settings)
    for warning in manifest.warnings:
        log.warning("%s", warning)
    names = label_names(manifest.rows)
    labels = fixed_labels(names, settings) or number_labels(names, {})
    return ready_rows(manifest.rows, settings, choose_root(manifest.rows, settings), labels)
