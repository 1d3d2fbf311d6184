"""Refuses a list that has lost the rows of too many published records: it is another list, or was cut short."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import getter, row_id_of
from clipshard.errors import BuildError, VideoError
from clipshard.flow import Flow, Items, Sent, by_kind, dealt, group_of, to_total, total, totals
from clipshard.links.address import is_link
from clipshard.links.locations import is_relative, under
from clipshard.manifest.files import shown
from clipshard.manifest.locate import find
from clipshard.manifest.pieces import TimeIndex
from clipshard.manifest.read import Rows
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.indexing import Gone, Indexed, Sound, Unchecked
from clipshard.steps.plan.job import Job
from clipshard.storage.threads import parallel_map
from clipshard.text import counted, some

_USUAL_RATE = Fraction(1, 2)
_columns = getter("source", "source_version", "row_start_us", "row_end_us", "id", "segments", "shard")
_NO_END = 2**62
_SAMPLE_BYTES = 2**16


class _OldRow(NamedTuple):
    source: str
    version: str
    start_us: int
    end_us: int | None
    id: str


@dataclass
class _Loss:
    records: int = 0
    paths: list[str] = field(default_factory=list)
    """The first few of their videos."""
    videos: int = 0

    def add(self, other: "_Loss") -> None:
        self.records, self.videos = self.records + other.records, self.videos + other.videos
        self.paths = sorted([*self.paths, *other.paths])[:3]


class _Missed(list[tuple[_OldRow, int]]):
    """Published rows that are not listed, each with the number of its records."""


class _Sought(list[tuple[str, _OldRow]]):
    """The same, each with a clue to where its video may have moved."""


class _Arrived(list[tuple[str, str]]):
    """Such clues of the rows of new videos, each with its location."""


class _Moved(list[_OldRow]):
    pass


def check_rows_remain(flow: Flow, job: Job, rows: Items, indexed: Indexed) -> Items:
    """Raise BuildError before anything is decoded. What is returned has nothing, and is there to be waited for."""
    found = flow.step("FindLostRows", _find_lost, [rows, indexed.lines], job, indexed.earlier)
    moved = flow.step("FindMovedVideos", _find_moved, [found["clues"]], job, indexed.earlier)
    counts = flow.step("CountLostRows", _count, [found["missed"], moved["moved"]], job)
    losses = totals(flow, "AddLostRows", [counts], job.lists.groups)
    return flow.step("CheckLostRows", _check, losses, job, indexed.earlier)["none"]


def _find_lost(group: int, given: Iterable[Any], job: Job, earlier: Description | None) -> Sent:
    settings, rate, groups = job.settings, job.settings.max_removed_rate, job.lists.groups
    if not earlier or earlier.is_trial or rate == 1 or (rate is None and settings.overwrite):
        return
    batches = by_kind(given)
    rows, lines = (
        [each.row for each in batches[Rows]],
        map(_columns, [*batches[Sound], *batches[Unchecked], *batches[Gone]]),
    )
    records = Counter(_OldRow(*line[:4], row_id_of(*line[4:6])) for line in lines if line[6] >= 0)  # type: ignore[call-arg]
    lost, known = _lost(records, rows, settings), {old.source for old in records}
    sought = ((clue, old) for old in lost for clue in _clues(old.source, old))
    yield from dealt("clues", ((group_of(each[0], groups), each) for each in sought), _Sought)
    new = (row for row in rows if row.problem is None and row.video_path not in known)
    arrived = ((clue, row.location) for row in new for clue in _clues(row.video_path, row))
    yield from dealt("clues", ((group_of(each[0], groups), each) for each in arrived), _Arrived)
    root, old_root = settings.video_root_path or "", earlier.settings["video_root_path"] or ""
    if root.partition("?")[0] != old_root.partition("?")[0]:  # Another folder may have other videos of the same names.
        gone, usable = set(lost), {row.video_path: row.location for row in rows if row.problem is None}
        stayed = [
            (old, usable[old.source])
            for old in records
            if old not in gone and old.source in usable and is_relative(old.source)
        ]
        lost += [old for old, is_same in _compared(stayed, earlier, settings) if is_same is False]
    if lost:
        yield "missed", group, _Missed((old, records[old]) for old in lost)


def _lost(records: Collection[_OldRow], rows: Sequence[Row], settings: Settings) -> list[_OldRow]:
    """Return the published rows that are not listed."""
    listed = Counter((row.video_path, row.start_us, row.end_us) for row in rows if row.problem is None)
    doubtful = {
        key[0]
        for key, count in Counter((old.source, old.start_us, old.end_us) for old in records).items()
        if count > listed[key]
    }
    videos: dict[str, tuple[list[_OldRow], list[Row]]] = {path: ([], []) for path in doubtful}
    for old in (old for old in records if old.source in doubtful):
        videos[old.source][0].append(old)
    for row in (row for row in rows if row.video_path in doubtful):
        videos[row.video_path][1].append(row)
    return [old for pair in videos.values() for old in _unlisted(*pair, settings)]


def _compared(
    pairs: Iterable[tuple[_OldRow, str]], earlier: Description, settings: Settings
) -> Iterator[tuple[_OldRow, bool | None]]:
    old_root = earlier.settings["video_root_path"] or ""
    return parallel_map(
        lambda pair: (pair[0], _is_same_file(*pair, old_root, settings)), pairs, settings.video_root_path or ""
    )


def _find_moved(_: int, given: Iterable[Any], job: Job, earlier: Description) -> Sent:
    batches = by_kind(given)
    locations = dict(sorted(batches[_Arrived])) if batches[_Sought] else {}
    pairs = {(old, locations[clue]) for clue, old in batches[_Sought] if clue in locations}
    moved = (old for old, is_same in _compared(pairs, earlier, job.settings) if is_same)
    return dealt("moved", ((group_of(old.source, job.lists.groups), old) for old in moved), _Moved)


def _count(group: int, given: Iterable[Any], job: Job) -> Sent:
    batches = by_kind(given)
    moved = set(batches[_Moved])
    lost = {old: count for old, count in batches[_Missed] if old not in moved}
    paths = sorted({old.source for old in lost})
    yield to_total(group, _Loss(sum(lost.values()), paths[:3], len(paths)), job.lists.groups)


def _check(_: int, losses: Iterable[_Loss], job: Job, earlier: Description) -> Sent:
    loss, rate = total(losses), job.settings.max_removed_rate
    if loss.records <= (_USUAL_RATE if rate is None else rate) * earlier.num_examples:
        return iter(())
    way_out = "pass --overwrite" if rate is None else f"raise max_removed_rate, which is {float(rate):g}"
    raise BuildError(
        f"Nothing was published. This build would remove {loss.records:,} of the "
        f"{counted(earlier.num_examples, 'published record')} of the split {job.paths.split!r}, since "
        f"{shown(job.settings.csv_path)} lacks the rows of {some(loss.paths, 3, loss.videos)}. If this is another "
        f"list, pass another --split. If it was cut short, fetch it again. To remove those records, {way_out}."
    )


def _unlisted(olds: list[_OldRow], rows: list[Row], settings: Settings) -> list[_OldRow]:
    """Return those of one video's published rows that are not in the list, as they were or with edited times."""
    listed = Counter((row.start_us, row.end_us) for row in rows if row.problem is None)
    left = []
    for old in olds:
        if listed[times := (old.start_us, old.end_us)]:
            listed[times] -= not settings.merge_rows
        else:
            left.append(old)
    known = {(old.start_us, old.end_us) for old in olds}
    edited = [row for row in rows if row.problem is None and (row.start_us, row.end_us) not in known]
    index, taken, lost = TimeIndex(edited, lambda row: (row.start_us, row.end_us or _NO_END)), set(), []
    # The line in which a list is cut off is bad or has no end, so such a row stands for one at most.
    for old in sorted(left, key=lambda old: old.start_us):
        near = index.between(old.start_us, old.end_us)
        if not any(row.start_us <= old.start_us and (old.end_us or _NO_END) <= (row.end_us or 0) for row in near):
            if heir := next((row for row in near if id(row) not in taken), None):
                taken.add(id(heir))
            else:
                lost.append(old)
    return lost[sum(row.problem is not None for row in rows) :]


def _clues(path: str, row: Row | _OldRow) -> tuple[str, str]:
    return row.id, f"{posixpath.basename(path.rstrip('/'))}\0{row.start_us}\0{row.end_us}"


def _is_same_file(old: _OldRow, listed: str, old_root: str, settings: Settings) -> bool | None:
    """Tell whether a row's video is the one that a record was made of, or a copy of it. None if nothing shows."""
    try:
        location, version = find(under(settings.video_root_path or "")(listed), settings)
    except VideoError:
        return None
    if version == old.version:
        return True
    if (size := _size(version)) is None or _size(old.version) is None:
        return None
    if size != _size(old.version):
        return False
    # Uncompressed recordings of one length have one size.
    if not is_link(before := under(old_root)(old.source)):
        with suppress(OSError):
            first, second = (
                storage.read(path, size // 2, min(size // 2, _SAMPLE_BYTES)) for path in (before, location)
            )
            return first == second
    return True


def _size(version: str) -> int | None:
    """The version of a file on a disk, in a bucket or in an archive begins with its size."""
    size, colon, _ = version.partition(":")
    return int(size) if colon and size.isdigit() else None
