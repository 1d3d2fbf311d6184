"""The one place that names a dataset's files."""

import re
from dataclasses import dataclass

from clipshard import storage
from clipshard.storage.own_folders import META, WORK

DESCRIPTION_SUFFIX, JOURNAL_SUFFIX = ".json", ".publishing"


def shard_suffix(number: int, count: int) -> str:
    return f"-{number:05d}-of-{count:05d}"


@dataclass(unsafe_hash=True)
class SplitPaths:
    output: str
    split: str

    def __post_init__(self) -> None:
        meta = storage.join(self.output, META, self.split)
        self.description = meta + DESCRIPTION_SUFFIX
        self.index = f"{meta}.index.parquet"
        """A file, or for a large split a folder of parts. So is `dropped_index`."""
        self.failures = f"{meta}.failures.csv"
        self.dropped = f"{meta}.dropped.csv"
        """Lists the clips that rules dropped. It and `dropped_index` exist only if there are any."""
        self.dropped_index = f"{meta}.dropped.parquet"
        """Has the index's columns for the dropped clips, so that a rebuild can judge them without decoding."""
        self.journal = meta + JOURNAL_SUFFIX
        """Exists only while the split's files are being swapped."""
        self.versions = storage.join(self.output, META, "versions", self.split)
        """Has the descriptions of the versions that are kept, and their files that the published one lacks."""
        self.shots = storage.join(self.output, META, "shots")
        """The folder that remembers where videos' shots are. All splits share it."""
        self.duplicates = storage.join(self.output, META, "duplicates.csv")

        self.work = storage.join(self.output, WORK, self.split)
        self.media = storage.join(self.work, "media")
        self.runs = storage.join(self.work, "runs")
        self.claim = storage.join(self.work, "claim.json")
        """Names the build that may publish, and the label numbers that it uses."""
        self.recheck = storage.join(self.work, "recheck")
        """Is there if a build met a damaged record. The next one then checks every record before it reuses any."""
        self.unpublished_failures = storage.join(self.work, "failures.csv")
        """Takes a failed build's failures, so that those of the published split stay true."""

    def file(self, name: str) -> str:
        return storage.join(self.output, name)

    def relative(self, path: str) -> str:
        """Undo `file`."""
        return path[len(self.file("")) :]

    def shard_name(self, number: int, count: int) -> str:
        return self.split + shard_suffix(number, count)

    def shard_pattern(self, count: int) -> str:
        """Return a glob that matches this split's shards, and not those of a split whose name starts alike."""
        return self.file(f"{self.split}-?????-of-{count:05d}")

    def is_shard_name(self, name: str) -> bool:
        return bool(re.fullmatch(re.escape(self.split) + r"-\d{5}-of-\d{5}", name))

    def part_name(self, index: str, number: int, count: int) -> str:
        """Return the name of one of the `count` parts of `index` or `dropped_index`."""
        return self.relative(index if count == 1 else f"{index}/{number:05d}.parquet")

    def is_own(self, name: str) -> bool:
        """Tell whether a name is one that a description of this split may list."""
        path = self.file(name)
        whole = re.sub(r"/\d{5,}\.parquet$", "", path)
        return (
            self.is_shard_name(name)
            or path in (self.failures, self.dropped)
            or whole in (self.index, self.dropped_index)
        )

    def kept_description(self, version: int) -> str:
        return storage.join(self.versions, f"{version}{DESCRIPTION_SUFFIX}")

    def kept(self, name: str, checksum: str) -> str:
        """Return where a file lies once it is replaced. All versions that have it share that copy."""
        return storage.join(self.versions, f"{name.removeprefix(f'{META}/').replace('/', '.')}.{checksum or 'old'}")

    def run(self, run_id: str) -> str:
        """Holds one build's new files until they are published."""
        return storage.join(self.runs, run_id)
