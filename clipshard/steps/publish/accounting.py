"""Accounts for every record of the published split, before a build replaces it.

Each such record is in the new split, or was dropped by a rule, or is removed. Removing one does no harm if its row was
taken out, or if the very same file is still there to make it again. In any other case the record is lost for good.

What `decide` has given up counts as it says. The two indexes are compared as well, since a record that was made with
other settings, or whose shard is damaged, never reaches it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import row_id_of
from clipshard.dataset.failures import Failure
from clipshard.dataset.index import read_loose, rows_of_table
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, Reason
from clipshard.steps.plan.clip import Clip

_PLACE = ["source", "row_start_us", "row_end_us", "segment"]
"""These say which clip a record is, whatever has become of its row's id and position."""


@dataclass(frozen=True)
class Account:
    published: int = 0
    removed: int = 0
    lost: tuple[str, ...] = ()
    """The videos of listed rows whose records would go, and can't be made again."""
    dropped: int = 0
    """The records that a rule takes out."""
    lost_parts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each part that kept records would give up for good, the first few of its videos."""
    is_guess: bool = False
    """The published index can't be read, so `lost` has the videos that may have had records."""


def account(
    paths: SplitPaths,
    earlier: Description | None,
    index: bytes,
    failures: Sequence[Failure],
    dropped: Sequence[Clip],
    twins_serve: bool = True,
) -> Account:
    """Hold the published index against the new one. After an interrupted swap it may be newer than `earlier`.

    With `twins_serve`, a record can be made again from another of the same clip.
    """
    if earlier is None and not storage.exists(paths.index):
        return Account()
    new = pq.ParquetFile(pa.BufferReader(index)).read([*_PLACE, "source_version"], use_threads=False)
    try:
        old = read_loose(paths.index, [*_PLACE, "source_version", "id", "segments"])
    except DatasetError:
        return _guess(earlier, len(new) + len(dropped), failures)
    # Links that differ only in their secrets share a place, so a new record goes first to an old one of its own file.
    before, after = (
        Counter(map(hash, rows_of_table(table.select([*_PLACE, "source_version"])))) for table in (old, new)
    )
    unmatched, fresh = before - after, after - before
    successors: Counter[tuple[Any, ...]] = Counter()
    drops = Counter(_place_of(clip) for clip in dropped if not clip.is_dropped_row)
    dropped_rows = {_place_of(clip)[:3]: clip.source_version for clip in dropped if clip.is_dropped_row}
    for row in rows_of_table(new):
        if fresh.get(hash(row)):
            fresh[hash(row)] -= 1
            successors[row[:-1]] += 1
    lost = {clip.row.video_path for clip in dropped if clip.is_lost}
    failed = _Failed(failures)
    removed = by_rule = 0
    for source, start, end, segment, version, record_id, segments in rows_of_table(old):
        place = source, start, end, segment
        if not unmatched.get(key := hash((*place, version))):
            continue
        unmatched[key] -= 1
        if successors.get(place):
            successors[place] -= 1
            continue
        if drops.get(place):
            drops[place] -= 1
            by_rule += 1
            continue
        if place[:3] in dropped_rows:
            by_rule += 1
            # The video was not decoded. A version begins with the size, which stays when a file is copied or touched.
            lost.update([source] if dropped_rows[place[:3]].partition(":")[0] != version.partition(":")[0] else [])
            continue
        removed += 1
        has_twin = twins_serve and key in after
        if not has_twin and failed.versions(source, start, end, row_id_of(record_id, segments)) - {version}:
            lost.add(source)
    return Account(len(old), removed, tuple(sorted(lost)), by_rule)


def _place_of(clip: Clip) -> tuple[Any, ...]:
    return clip.row.video_path, clip.row.start_us, clip.row.end_us, clip.segment


class _Failed:
    """Finds the failures of the row that a published record came from."""

    def __init__(self, failures: Iterable[Failure]) -> None:
        self._versions: dict[tuple[object, ...], set[str | None]] = defaultdict(set)
        for each in failures:
            times = () if each.reason is Reason.BAD_ROW else (each.row_start_us, each.row_end_us)
            for key in (times, (each.row_id,)):
                self._versions[each.video_path, *key].add(each.source_version)

    def versions(self, source: str, start: int, end: int | None, row_id: str) -> set[str | None]:
        """Return the versions of the file that failed. A bad row's times are not known, so it may be any record's."""
        keys = (source, start, end), (source, row_id), (source,)
        return {version for key in keys for version in self._versions.get(key, ())}


def _guess(earlier: Description | None, clips: int, failures: Sequence[Failure]) -> Account:
    """With no index, any failure may have had a record, unless there are just the records and failures of before."""
    published = earlier.num_examples if earlier else 0
    is_as_before = earlier and clips >= published and len(failures) <= earlier.num_failed
    unsure = () if is_as_before or not earlier else tuple(sorted({failure.video_path for failure in failures}))
    return Account(published, max(published - clips, 0), unsure, is_guess=True)
