"""`--to webdataset`: tar files, in which the adjacent members with one key are a sample."""

import io
import json
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, cast

from clipshard.dataset.entries import Entry
from clipshard.export.base import Target
from clipshard.export.columns import shows_its_type
from clipshard.export.destination import Staging
from clipshard.export.samples import CAPTION, SampleReader

_SCHEMA_SAMPLES = 5
"""Hugging Face's loader takes the JSON's types from this many samples, and an empty list or a null tells it none."""


@dataclass(frozen=True)
class WebDataset(Target):
    @property
    def pattern(self) -> str:
        return f"{self.split}-?????.tar"

    @property
    def data_files(self) -> list[str]:
        return [self.pattern]

    def write(self, piece: int, entries: Sequence[Entry], samples: SampleReader, staging: Staging) -> None:
        if piece == 0:
            entries = _telling_first(entries, samples)
        with (
            staging.create(self.piece_name(piece)) as file,
            tarfile.open(fileobj=cast(BinaryIO, file), mode="w|", format=tarfile.PAX_FORMAT) as tar,
        ):
            for sample in samples.each(entries, samples.sample):
                caption = {CAPTION: sample.facts["caption"].encode()} if samples.most_captions else {}
                for ending, data in {"json": json.dumps(sample.facts).encode(), **caption, **sample.files}.items():
                    member = tarfile.TarInfo(f"{sample.key}.{ending}")  # It has no owner and no date.
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def _telling_first(entries: Sequence[Entry], samples: SampleReader) -> list[Entry]:
    """Return the entries in their order, unless the first few leave the type of a value open that a later one shows."""
    first_with: dict[str, int] = {}
    for place, facts in enumerate(samples.each(entries, samples.facts, counts=False)):
        first_with = {name: place for name, value in facts.items() if shows_its_type(value)} | first_with
        if place + 1 >= _SCHEMA_SAMPLES and len(first_with) == len(facts):
            break
    telling = set(first_with.values()) if max(first_with.values()) >= _SCHEMA_SAMPLES else set()
    return [entries[place] for place in sorted(range(len(entries)), key=lambda place: place not in telling)]
