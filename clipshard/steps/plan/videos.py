"""Brings the rows that name one video together with the records that the published split has from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from clipshard.links.locations import under
from clipshard.records.rows import Row
from clipshard.steps.plan.probe import Times
from clipshard.steps.plan.published import Published


@dataclass(frozen=True)
class ListedVideo:
    """The rows that name one location, and the published records from its path."""

    location: str = field(repr=False)
    rows: list[Row]
    records: Mapping[Times, Mapping[str, list[Published]]]
    """By their row's times, then by their row's id."""
    shares_path: bool
    """Links that differ only in their secrets share a path, so a record may be another link's."""
    made_from: Mapping[Times, set[str]]
    """The versions of the file from which the split has records, be they damaged or of other settings."""

    def versions_of(self, row: Row) -> set[str]:
        return self.made_from.get((row.start_us, row.end_us), set())

    def records_of(self, row: Row, version: str | None) -> list[Published]:
        """Where links share a path, only the file's version shows that a record is this link's."""
        by_id = self.records.get((row.start_us, row.end_us), {})
        records = by_id.get(row.id) or next(iter(by_id.values()), [])
        return [] if self.shares_path and any(each.entry.source_version != version for each in records) else records


def listed_videos(
    items: Iterable[Row | Published], made_from: Mapping[Times, set[str]] | None = None
) -> list[ListedVideo]:
    """Sort out the rows and the records that have one path."""
    rows: dict[str, list[Row]] = {}
    bad_rows: list[Row] = []
    records: dict[Times, dict[str, list[Published]]] = {}
    for item in items:
        if isinstance(item, Row):
            (rows.setdefault(item.location, []) if item.problem is None else bad_rows).append(item)
        else:
            entry = item.entry
            records.setdefault((entry.row_start_us, entry.row_end_us), {}).setdefault(entry.row_id, []).append(item)
    videos = [ListedVideo(location, group, records, len(rows) > 1, made_from or {}) for location, group in rows.items()]
    if bad_rows:  # They have no location, and yet it matters whether their records' video is still there.
        first = bad_rows[0]
        videos.append(
            ListedVideo(
                next(iter(rows), under(first.root)(first.video_path)), bad_rows, records, False, made_from or {}
            )
        )
    return videos
