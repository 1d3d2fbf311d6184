"""`--to folder`: files for each clip, and the `metadata.jsonl` that Hugging Face's folder loaders read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clipshard.dataset.entries import Entry
from clipshard.export.base import Target
from clipshard.export.destination import Staging
from clipshard.export.samples import SOUND, VIDEO, SampleReader
from clipshard.storage.threads import parallel_map


@dataclass(frozen=True)
class Folder(Target):
    has_a_file_a_clip = True

    @property
    def pattern(self) -> str:
        return f"{self.split}/"

    @property
    def listing(self) -> str:
        return f"{self.split}/metadata.jsonl"

    @property
    def data_files(self) -> list[str]:
        """Hugging Face picks its loader by the commonest ending, so only those that `file_name` has are named."""
        return [self.listing, *(f"{self.split}/*.{ending}" for ending in self.endings[:1] if ending in (VIDEO, SOUND))]

    def _files(self, key: str) -> dict[str, str]:
        """Return a clip's files by their endings. A lone feature is `a.mp4.npy`, as trainers on features expect."""
        if len(self.endings) == 1 and self.endings[0].endswith(".npy"):
            return {self.endings[0]: f"{key}.npy"}
        return {ending: f"{key}.{ending}" for ending in self.endings}

    def names(self, keys: Iterable[str]) -> Iterable[str]:
        yield self.listing
        yield from (f"{self.split}/{name}" for key in keys for name in self._files(key).values())

    def write(self, piece: int, entries: Sequence[Entry], samples: SampleReader, staging: Staging) -> None:
        def files() -> Iterable[tuple[str, bytes]]:
            for sample in samples.each(entries, samples.sample):
                names = list(self._files(sample.key).values())
                line = {"file_name": names[0], "files": names} if names else {}
                staging.listing.append(json.dumps(line | sample.facts) + "\n")
                yield from zip((f"{self.split}/{name}" for name in names), sample.files.values(), strict=True)

        list(parallel_map(lambda file: staging.write(*file), files(), staging.folder))
