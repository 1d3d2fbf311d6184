"""Lets a pandas DataFrame stand in for a manifest."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from clipshard import storage
from clipshard.dataset.saved_frame import delete_if_saved_frame, new_path
from clipshard.settings import Settings


@contextmanager
def with_data_frame(frame: Any, settings: Settings, beam_options: Any) -> Iterator[Settings]:
    """Yield settings whose manifest has the frame's rows. A job that is not waited for removes that itself."""
    from clipshard.manifest.data_frame import to_parquet
    from clipshard.pipeline.runners import Runner

    runner = Runner.of(settings.beam, beam_options)
    runner.configure_storage()
    output = storage.absolute(settings.output_path or "")
    storage.write(path := new_path(output), to_parquet(frame))
    is_left_running = False
    try:
        yield dataclasses.replace(settings, csv_path=path, video_root_path=settings.video_root_path or os.getcwd())
        is_left_running = not (runner.waits or runner.is_dry_run)
    finally:
        if not is_left_running:
            delete_if_saved_frame(path, output)
