"""Rows to Clips and Failures."""

import os
from typing import Any

import apache_beam as beam

from clipshard.records.rows import Row
from clipshard.settings.config import Config
from clipshard.steps.plan.videos import listed_videos
from clipshard.steps.plan.workspace import Workspace
from clipshard.transforms.arguments import FOR_CLIPS, settings_of
from clipshard.transforms.decode_clips import decode_clips
from clipshard.transforms.plan_clips import plan_clips


class ExtractClips(beam.PTransform):
    """Decodes each video's rows into clips, and sets aside the rows that fail.

    Frames and sound are staged under `work_path`, which every worker must reach. What is there already is not
    decoded again. Remove the folder when the records are written. If one of the `features` reads frames or sound
    that are not stored, the clips get their features here.
    """

    def __init__(self, work_path: str | os.PathLike[str], config: Config = None, **settings: Any) -> None:
        super().__init__()
        chosen = settings_of("ExtractClips", config, settings, FOR_CLIPS)
        self._workspace = Workspace.under(os.fspath(work_path), chosen, drops_short_clips=True)

    def expand(self, rows: "beam.PCollection[Row]") -> Any:
        """Return Outcomes. Beam logs a warning for any such annotation."""
        keyed = rows | "Key" >> beam.Map(lambda row: (row.video_path, row)).with_output_types(tuple[str, Any])
        videos = keyed | beam.GroupByKey() | "SortOut" >> beam.FlatMapTuple(lambda _, group: listed_videos(group))
        planned = plan_clips(videos, self._workspace) | "Spread" >> beam.Reshuffle()
        return planned | "DecodeClips" >> decode_clips(self._workspace)
