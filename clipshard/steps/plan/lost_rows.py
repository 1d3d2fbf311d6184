"""Refuses a list that has lost the rows of too many published records: it is another list, or was cut short."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import row_id_of
from clipshard.dataset.index import read_loose, rows_of_table
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import BuildError, DatasetError, VideoError
from clipshard.links.address import is_link
from clipshard.links.locations import is_relative, under
from clipshard.manifest.locate import find
from clipshard.manifest.pieces import TimeIndex
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.storage.threads import parallel_map
from clipshard.text import counted, some

_USUAL_RATE = Fraction(1, 2)
_COLUMNS = ["source", "source_version", "row_start_us", "row_end_us", "id", "segments"]
_NO_END = 2**62
_SAMPLE_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class _OldRow:
    source: str
    version: str
    start_us: int
    end_us: int | None
    id: str


def check_rows_remain(rows: Sequence[Row], settings: Settings, paths: SplitPaths, earlier: Description) -> None:
    """Raise BuildError before anything is decoded. `settings` have their root decided."""
    rate = settings.max_removed_rate
    if earlier.is_trial or rate == 1 or (rate is None and settings.overwrite):
        return
    try:
        records = _records_by_row(paths)
    except DatasetError:
        return  # The accounting knows what to do without an index.
    most = (_USUAL_RATE if rate is None else rate) * records.total()
    lost = _lost(records, rows, settings, earlier.settings["video_root_path"] or "", most)
    if (count := sum(records[old] for old in lost)) <= most:
        return
    way_out = "pass --overwrite" if rate is None else f"raise max_removed_rate, which is {float(rate):g}"
    raise BuildError(
        f"Nothing was published. This build would remove {count:,} of the "
        f"{counted(records.total(), 'published record')} of the split {paths.split!r}, since {settings.csv_path} "
        f"lacks the rows of {some(sorted({old.source for old in lost}), 3)}. If this is another list, pass another "
        f"--split. If it was cut short, fetch it again. To remove those records, {way_out}."
    )


def _records_by_row(paths: SplitPaths) -> Counter[_OldRow]:
    lines = rows_of_table(read_loose(paths.index, _COLUMNS))
    return Counter(_OldRow(*line[:4], row_id_of(*line[4:])) for line in lines)  # type: ignore[call-arg]


def _lost(
    records: Counter[_OldRow], rows: Sequence[Row], settings: Settings, old_root: str, most: Fraction
) -> list[_OldRow]:
    """Return the published rows that are not listed. Files are looked at only if that could change the verdict."""
    old_by_path, new_by_path = defaultdict(list), defaultdict(list)
    for old in records:
        old_by_path[old.source].append(old)
    for row in rows:
        new_by_path[row.video_path].append(row)
    lost = [old for path, olds in old_by_path.items() for old in _unlisted(olds, new_by_path.get(path, []), settings)]
    root = settings.video_root_path or ""

    def judged(pairs: Iterable[tuple[_OldRow, Row]]) -> Iterator[tuple[_OldRow, bool | None]]:
        return parallel_map(lambda pair: (pair[0], _is_same_file(*pair, old_root, settings)), pairs, root)

    if sum(records[old] for old in lost) > most:  # The videos may have moved.
        arrivals = (row for row in rows if row.problem is None and row.video_path not in old_by_path)
        by_clue = {clue: row for row in arrivals for clue in _clues(row.video_path, row)}
        pairs = ((old, next((by_clue[c] for c in _clues(old.source, old) if c in by_clue), None)) for old in lost)
        moved = {old for old, is_same in judged((old, row) for old, row in pairs if row) if is_same}
        lost = [old for old in lost if old not in moved]
    if root.partition("?")[0] != old_root.partition("?")[0]:  # Another folder may have other videos of the same names.
        gone = set(lost)
        usable = {path: row for path, listed in new_by_path.items() for row in listed if row.problem is None}
        stayed = (old for old in records if old not in gone and old.source in usable and is_relative(old.source))
        lost += [old for old, is_same in judged((old, usable[old.source]) for old in stayed) if is_same is False]
    return lost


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
            if heir := next((row for row in near if row.number not in taken), None):
                taken.add(heir.number)
            else:
                lost.append(old)
    return lost[sum(row.problem is not None for row in rows) :]


def _clues(path: str, row: Row | _OldRow) -> tuple[object, ...]:
    return row.id, (posixpath.basename(path.rstrip("/")), row.start_us, row.end_us)


def _is_same_file(old: _OldRow, row: Row, old_root: str, settings: Settings) -> bool | None:
    """Tell whether a row's video is the one that a record was made of, or a copy of it. None if nothing shows."""
    try:
        location, version = find(under(settings.video_root_path or "")(row.location), settings)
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
