"""Accounts for every published record of some videos, before a build replaces the split.

Each such record has a successor in the new split, or was dropped by a rule, or is removed. Removing one does no harm if
its row was taken out, or if the very same file is still there to make it again. In any other case it is lost for good.

What `decide` has given up counts as it says. The entries are compared as well, since a record that was made with
other settings, or whose shard is damaged, never reaches it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clipshard.dataset.entries import Entry
from clipshard.dataset.failures import Failure
from clipshard.errors import Reason
from clipshard.steps.plan.clip import Clip


@dataclass
class Account:
    forerunners: dict[int, Entry] = field(default_factory=dict)
    """By a new clip's place among those given: the published record whose shard it stays in."""
    removed: int = 0
    dropped: int = 0
    """The records that a rule takes out."""
    lost: set[str] = field(default_factory=set)
    """The videos of listed rows whose records would go, and can't be made again."""


def account(
    old: Sequence[Entry],
    clips: Sequence[Clip],
    failures: Sequence[Failure],
    dropped: Sequence[Clip],
    twins_serve: bool = True,
) -> Account:
    """With `twins_serve`, a record can be made again from another of the same clip."""
    found = Account(lost={clip.row.video_path for clip in dropped if clip.is_lost})
    if not old:
        return found
    names = [(*_place_of(clip), clip.source_version, clip.id) for clip in clips]
    left = [((e.source, e.row_start_us, e.row_end_us, e.segment, e.source_version, e.id), e) for e in old]
    # Links that differ only in their secrets share a place, so a new record goes first to an old one of its own file.
    for length in (6, 5, 4):
        left = _paired(left, names, slice(length), found.forerunners)
    _paired(left, names, slice(5, 6), found.forerunners)  # A row whose times were edited.

    drops = Counter(_place_of(clip) for clip in dropped if not clip.is_dropped_row)
    dropped_rows = {_place_of(clip)[:3] for clip in dropped if clip.is_dropped_row}
    failed, staying = _Failed(failures), {name[:5] for name in names} if twins_serve else set()
    for name, entry in left:
        if drops[name[:4]] > 0 or name[:3] in dropped_rows:
            drops[name[:4]] -= 1
            found.dropped += 1
            continue
        found.removed += 1
        if name[:5] not in staying and failed.versions(entry) - {entry.source_version}:
            found.lost.add(entry.source)
    return found


_Named = tuple[tuple[Any, ...], Entry]


def _paired(old: list[_Named], names: Sequence[tuple[Any, ...]], part: slice, pairs: dict[int, Entry]) -> list[_Named]:
    """Pair records with the new clips that share that part of their names. Return the records that are left."""
    free = defaultdict(list)
    for place in sorted(
        set(range(len(names))).difference(pairs) if old else (), key=lambda at: names[at][5], reverse=True
    ):
        free[names[place][part]].append(place)
    left = []
    for name, entry in sorted(old, key=lambda each: each[0][5]):
        if places := free.get(name[part]):
            pairs[places.pop()] = entry
        else:
            left.append((name, entry))
    return left


def _place_of(clip: Clip) -> tuple[Any, ...]:
    """This says which clip a record is, whatever has become of its row's id and position."""
    return clip.row.video_path, clip.row.start_us, clip.row.end_us, clip.segment


class _Failed:
    """Finds the failures of the row that a published record came from."""

    def __init__(self, failures: Iterable[Failure]) -> None:
        self._versions: dict[tuple[object, ...], set[str | None]] = defaultdict(set)
        for each in failures:
            times = () if each.reason is Reason.BAD_ROW else (each.row_start_us, each.row_end_us)
            for key in (times, (each.row_id,)):
                self._versions[each.video_path, *key].add(each.source_version)

    def versions(self, entry: Entry) -> set[str | None]:
        """Return the versions of the file that failed. A bad row's times are not known, so it may be any record's."""
        keys = (entry.source, entry.row_start_us, entry.row_end_us), (entry.source, entry.row_id), (entry.source,)
        return {version for key in keys for version in self._versions.get(key, ())}
