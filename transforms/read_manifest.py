"""Manifest to Rows."""

import dataclasses
import sys
from collections.abc import Iterable
from itertools import starmap
from typing import Any

import apache_beam as beam

from clipshard import storage
from clipshard.dataset.labels import number_labels
from clipshard.errors import log
from clipshard.flow import Sent, by_kind
from clipshard.manifest import files
from clipshard.manifest.files import CsvPath
from clipshard.manifest.locate import choose_root
from clipshard.manifest.read import Lists, placed_rows, positions, read_lists
from clipshard.manifest.survey import Listing
from clipshard.records.rows import Row
from clipshard.settings.config import Config
from clipshard.steps.plan.listing import fixed_labels, row_finisher
from clipshard.transforms.arguments import FOR_READING, settings_of
from clipshard.transforms.beam_flow import BeamFlow, unpacked

_PATHS = ("video_root_path", "label_map")


class ReadManifest(beam.PTransform):
    """Reads a manifest into Rows, on the workers, so that the graph does not grow with it.

    Labels are numbered by `label_map`, or else from this manifest alone.
    """

    def __init__(self, csv_path: CsvPath, config: Config = None, **settings: Any) -> None:
        super().__init__()
        chosen = settings_of("ReadManifest", config, settings | {"csv_path": csv_path}, FOR_READING)
        # A worker's current folder is not the launcher's.
        whole: dict[str, Any] = {name: storage.absolute(path) for name in _PATHS if (path := getattr(chosen, name))}
        self._settings = dataclasses.replace(chosen, csv_path=files.absolute(chosen.csv_path or ""), **whole)

    def expand(self, begin: Any) -> "beam.PCollection[Row]":
        flow, settings = BeamFlow(begin.pipeline), self._settings
        # The lists need not be there until the pipeline runs, so their size is not known yet.
        lists = flow.only(flow.start("OpenLists", lambda: iter([("lists", 0, Lists.of(settings))]))["lists"])
        read = read_lists(flow, lists, groups=sys.maxsize)
        chosen = flow.only(flow.start("ChooseRoot", _choose, read.listing, lists)["chosen"])
        rows = flow.step("FinishRows", _finish, [read.rows, positions(flow, read)], read.listing, chosen)["rows"]
        return rows | "Load" >> beam.FlatMapTuple(lambda _, batch: unpacked(batch)).with_output_types(Any)


def _choose(listing: Listing, lists: Lists) -> Sent:
    for warning in listing.warnings:
        log.warning("%s", warning)
    labels = fixed_labels(listing.label_names, lists.settings) or number_labels(listing.label_names, {})
    yield "chosen", 0, (choose_root(listing, lists), labels)


def _finish(group: int, batches: Iterable[Any], listing: Listing, chosen: tuple[str, dict[str, int]]) -> Sent:
    yield "rows", group, list(starmap(row_finisher(*chosen), placed_rows(by_kind(batches), listing)))
