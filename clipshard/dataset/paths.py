"""The one place that names a dataset's files."""

import re
from dataclasses import dataclass

from clipshard import storage

META, WORK = "_meta", "_work"
DESCRIPTION_SUFFIX, JOURNAL_SUFFIX = ".json", ".publishing"


def shard_suffix(number: int, count: int) -> str:
    return f"-{number:05d}-of-{count:05d}"


@dataclass(frozen=True)
class SplitPaths:
    output: str
    split: str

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

    def _meta(self, suffix: str) -> str:
        return storage.join(self.output, META, self.split + suffix)

    @property
    def description(self) -> str:
        return self._meta(DESCRIPTION_SUFFIX)

    @property
    def index(self) -> str:
        return self._meta(".index.parquet")

    @property
    def failures(self) -> str:
        return self._meta(".failures.csv")

    @property
    def dropped(self) -> str:
        """Lists the clips that rules dropped. It and `dropped_index` exist only if there are any."""
        return self._meta(".dropped.csv")

    @property
    def dropped_index(self) -> str:
        """Has the index's columns for the dropped clips, so that a rebuild can judge them without decoding."""
        return self._meta(".dropped.parquet")

    @property
    def shots(self) -> str:
        """The folder that remembers where videos' shots are. All splits share it."""
        return storage.join(self.output, META, "shots")

    @property
    def duplicates(self) -> str:
        return storage.join(self.output, META, "duplicates.csv")

    @property
    def journal(self) -> str:
        """Exists only while the split's files are being swapped."""
        return self._meta(JOURNAL_SUFFIX)

    @property
    def work(self) -> str:
        return storage.join(self.output, WORK, self.split)

    @property
    def claim(self) -> str:
        """Names the build that may publish, and the label numbers that it uses."""
        return storage.join(self.work, "claim.json")

    @property
    def recheck(self) -> str:
        """Is there if a build met a damaged record. The next one then checks every record before it reuses any."""
        return storage.join(self.work, "recheck")

    @property
    def media(self) -> str:
        return storage.join(self.work, "media")

    @property
    def runs(self) -> str:
        return storage.join(self.work, "runs")

    def run(self, run_id: str) -> str:
        """Holds one build's new files until they are published."""
        return storage.join(self.runs, run_id)

    @property
    def unpublished_failures(self) -> str:
        """Takes a failed build's failures, so that those of the published split stay true."""
        return storage.join(self.work, "failures.csv")
