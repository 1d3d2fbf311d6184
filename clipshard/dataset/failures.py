"""`_meta/SPLIT.failures.csv` and `_meta/SPLIT.dropped.csv`, which tell people of the clips that have no record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clipshard.dataset.entries import Entry
from clipshard.errors import Reason
from clipshard.links.conceal import conceal
from clipshard.text import spreadsheet_lines

COLUMNS = ("row", "id", "video_path", "reason", "detail")
HEADER = (",".join(COLUMNS) + "\n").encode()


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A row, or a segment of one, that has no record."""

    row: int
    id: str
    video_path: str
    reason: Reason
    detail: str
    share: float = 1.0
    """How much of its row this is: less than 1 for a segment."""
    row_id: str = ""
    row_start_us: int = 0
    row_end_us: int | None = None
    source_version: str | None = None
    """The version of the file that failed, or None if the file was not had."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "detail", conceal(self.detail))


def failure_lines(failures: Iterable[Failure]) -> bytes:
    ordered = sorted(failures, key=lambda failure: (failure.row, len(failure.id), failure.id))
    return spreadsheet_lines((f.row, f.id, f.video_path, f.reason.value, f.detail) for f in ordered)


def dropped_header(scores: Sequence[str]) -> bytes:
    return spreadsheet_lines([["id", "video_path", "rule", "seconds", *scores]])


def dropped_lines(entries: Iterable[Entry], scores: Sequence[str]) -> bytes:
    return spreadsheet_lines(
        [e.id, e.source, e.dropped_by, e.facts.seconds or "", *(e.scores.get(n, "") for n in scores)] for e in entries
    )
