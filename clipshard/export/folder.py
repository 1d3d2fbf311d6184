"""`--to folder`: files for each clip, and the `metadata.jsonl` that Hugging Face and video trainers read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.dataset.entries import Entry
from clipshard.export.base import Target
from clipshard.export.destination import Staging
from clipshard.export.samples import CAPTION, SOUND, VIDEO, SampleReader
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

    @property
    def _has_media(self) -> bool:
        """Trainers on features list their folder, and expect nothing but arrays in it."""
        return VIDEO in self.endings or SOUND in self.endings

    def names(self, keys: Iterable[str]) -> Iterable[str]:
        yield self.listing
        for key in keys:
            caption = [f"{key}.{CAPTION}"] if self.may_have_captions and self._has_media else []
            yield from (f"{self.split}/{name}" for name in [*self._files(key).values(), *caption])

    def write(self, piece: int, entries: Sequence[Entry], samples: SampleReader, staging: Staging) -> None:
        def files() -> Iterable[tuple[str, bytes]]:
            for sample in samples.each(entries, samples.sample):
                names = list(self._files(sample.key).values())
                line, facts = {"file_name": names[0], "files": names} if names else {}, sample.facts
                if VIDEO in self.endings:
                    # Hugging Face turns `file_name` into its `video`, unless another of that name follows.
                    line, facts = {"video": names[0]} | line, _with_prompt(facts, samples)
                staging.listing.append(json.dumps(line | facts) + "\n")
                if samples.most_captions and self._has_media:
                    yield f"{self.split}/{sample.key}.{CAPTION}", facts["caption"].encode()
                yield from zip((f"{self.split}/{name}" for name in names), sample.files.values(), strict=True)

        list(parallel_map(lambda file: staging.write(*file), files(), staging.folder))


def _with_prompt(facts: dict[str, Any], samples: SampleReader) -> dict[str, Any]:
    """A column named `prompt` keeps its place only if there are no captions."""
    if "prompt" in facts and samples.most_captions:
        name = "prompt_"
        while name in facts:
            name += "_"
        facts = facts | {"prompt": facts["caption"], name: facts["prompt"]}
    return {"prompt": facts["caption"]} | facts
