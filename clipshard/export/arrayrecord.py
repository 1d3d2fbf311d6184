"""`--to arrayrecord`: the records, in the files that Grain reads at random."""

import importlib.util
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from clipshard.dataset.entries import Entry
from clipshard.errors import StorageError, UsageError
from clipshard.export.base import Target
from clipshard.export.destination import Staging
from clipshard.export.samples import SampleReader

_OPTIONS = "group_size:1,uncompressed"
"""Grain wants a record to a group. Frames are compressed already."""


@dataclass(frozen=True)
class ArrayRecord(Target):
    def check(self) -> None:
        if importlib.util.find_spec("array_record") is None:
            raise UsageError("--to arrayrecord needs an extra: pip install '.[arrayrecord]' in clipshard's checkout.")

    @property
    def pattern(self) -> str:
        return f"{self.split}-?????-of-{self.num_pieces:05d}.array_record"

    def write(self, piece: int, entries: Sequence[Entry], samples: SampleReader, staging: Staging) -> None:
        from array_record.python.array_record_module import ArrayRecordWriter

        with tempfile.TemporaryDirectory(prefix="clipshard-") as folder:
            path = os.path.join(folder, "records")  # The writer takes only a path.
            writer = ArrayRecordWriter(path, _OPTIONS)
            try:
                for record in samples.each(entries, samples.record):
                    writer.write(record)
                writer.close()
            except RuntimeError as error:
                raise StorageError(f"Could not write {path}: {error}.") from error
            with open(path, "rb") as local, staging.create(self.piece_name(piece)) as file:
                shutil.copyfileobj(local, file, 8 * 2**20)
