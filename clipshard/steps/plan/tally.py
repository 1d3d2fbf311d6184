"""What a build's groups report, added up. It does not grow with the records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from clipshard.dataset.failures import Failure
from clipshard.records.fields import Field

NAMED_VIDEOS = 5


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    computed: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    shapes: Counter[tuple[str, str]] = field(default_factory=Counter)
    staying: Counter[int] = field(default_factory=Counter)
    """By shard, the bytes of the records that stay in it."""
    arriving: Counter[int] = field(default_factory=Counter)
    """By lot, the bytes of those that have no shard yet."""
    fields: set[Field] = field(default_factory=set)
    dropped_scores: set[str] = field(default_factory=set)
    dropped_parts: set[int] = field(default_factory=set)
    failed_rows: float = 0
    videos: dict[str, list[str]] = field(default_factory=dict)
    """The first few that are `vanished`, `lost` or `failed`, or that would lose the part whose name follows a space."""
    first_failures: dict[str, Failure] = field(default_factory=dict)

    def name(self, kind: str, paths: Iterable[str]) -> None:
        if found := sorted({*self.videos.get(kind, ()), *paths})[:NAMED_VIDEOS]:
            self.videos[kind] = found

    def fail(self, failure: Failure) -> None:
        self.failures[failure.reason.value] += 1
        self.failed_rows += failure.share
        self._prefer(failure)
        self.name("failed", [failure.video_path])

    def _prefer(self, failure: Failure) -> None:
        other = self.first_failures.get(failure.reason.value, failure)
        self.first_failures[failure.reason.value] = min(failure, other, key=lambda each: (each.row, each.id))

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if isinstance(value, Counter | set):
                getattr(self, name).update(value)
        self.failed_rows += other.failed_rows
        for kind, paths in other.videos.items():
            self.name(kind, paths)
        for failure in other.first_failures.values():
            self._prefer(failure)
