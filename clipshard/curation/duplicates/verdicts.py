"""How far `_meta/duplicates.csv` still holds for a dataset that has changed since it was written.

A line is about one stretch of one version of a video, and drops it only while the clip that it goes for is there.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import xxhash

from clipshard.curation.duplicates.list_file import DUPLICATE, Member, id_key, read_members
from clipshard.dataset.entries import Entry, to_entries
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import with_starts

_STRETCH = ["source", "source_version", "start_us", "end_us"]


class Stretch(NamedTuple):
    source: str
    version: str
    start_us: int
    end_us: int

    @classmethod
    def of(cls, entry: Entry) -> "Stretch":
        return cls(entry.source, entry.source_version, entry.facts.start_us, entry.facts.end_us)

    @property
    def name(self) -> str:
        """Equal for the same stretch of the same file, whatever its id and labels."""
        return xxhash.xxh3_128_hexdigest(ascii(tuple(self)).encode())

    def stamp(self, split: str, clip_id: str) -> str:
        """It begins with a letter, so that no spreadsheet takes it for a number."""
        return "s" + xxhash.xxh3_64_hexdigest(ascii((split, clip_id, *self)).encode())


class Found(NamedTuple):
    """A clip that has a record, or that is dropped as a duplicate."""

    split: Split
    entry: Entry

    @property
    def stamp(self) -> str:
        return Stretch.of(self.entry).stamp(self.split.paths.split, self.entry.id)


def dropped_duplicates(split: Split) -> list[Any]:
    """Return the tables of their entries. The clips that other rules dropped are not held."""
    import pyarrow.compute as pc

    tables = (table.filter(pc.equal(table["dropped_by"], DUPLICATE)) for table in split.dropped_tables())
    return list(filter(len, tables))


def find_clips(split: Split, is_wanted: Callable[[str, Stretch], bool]) -> Iterator[Found]:
    """Yield the clips that are wanted, by their ids and stretches."""

    def places(table: Any) -> list[int]:
        rows = zip(*(table[name].to_pylist() for name in ["id", *_STRETCH]), strict=True)
        return [place for place, (clip_id, *stretch) in enumerate(rows) if is_wanted(clip_id, Stretch(*stretch))]

    with split.index() as index:
        tables = with_starts(index.tables(["id", *_STRETCH]))
        entries = index.at([start + place for start, table in tables for place in places(table)])
    for dropped in dropped_duplicates(split):
        if wanted := places(dropped):
            entries += to_entries(dropped.take(wanted))
    return (Found(split, entry) for entry in entries)


class _Keys:
    """Tells which of the lines' keys is that of a clip of one split."""

    def __init__(self, paths: SplitPaths, keys: Collection[str]) -> None:
        self._paths, self._keys = paths, keys

    def of(self, clip_id: str, stretch: Stretch) -> Iterator[str]:
        if (stamp := stretch.stamp(self._paths.split, clip_id)) in self._keys:
            yield stamp
        if (key := id_key(self._paths.split, clip_id, is_added=True)) in self._keys:
            yield key
        # A list without stamps can only be about the videos that a search has seen, if there was one.
        key = id_key(self._paths.split, clip_id, is_added=False)
        if key in self._keys and (not self._seen or stretch.name in self._seen):
            yield key

    @cached_property
    def _seen(self) -> set[str]:
        from clipshard.curation.duplicates.store import signed_clips

        return signed_clips(self._paths)


class Unkept:
    """The clips of one split that the list does not keep."""

    def __init__(self, paths: SplitPaths, lapsed: Collection[str] = ()) -> None:
        members = read_members(paths.duplicates)
        self._keys = _Keys(paths, {member.key for member in members if not member.keep}.difference(lapsed))

    def has(self, clip_id: str, stretch: Stretch) -> bool:
        return any(self._keys.of(clip_id, stretch))


class Verdicts:
    """The list's groups, with the published clips that their lines are about."""

    def __init__(self, members: Iterable[Member], splits: Iterable[Split]) -> None:
        groups = defaultdict(list)
        for member in members:
            groups[member.group or member.key].append(member)
        self.groups: list[list[Member]] = list(groups.values())
        keys = {key for group in self.groups for member in group for key in (member.key, member.copy_of)}
        self.clips: dict[str, Found] = {}
        """By the lines' keys. A clip that has changed or left is not among them."""
        for split in splits if keys else ():
            self._add(split, _Keys(split.paths, keys))
        self.dropped = {found.stamp for found in self.clips.values() if found.entry.dropped_by}
        """The stamps of those that a build has dropped."""

    def _add(self, split: Split, keys: _Keys) -> None:
        for found in find_clips(split, lambda clip_id, stretch: any(keys.of(clip_id, stretch))):
            self.clips |= dict.fromkeys(keys.of(found.entry.id, Stretch.of(found.entry)), found)


def holders(group: list[Member]) -> Iterator[tuple[Member, list[str]]]:
    """Yield each line that drops a clip, with the keys of the clips that it goes for. One of those must be there.

    There are none if somebody has dropped the whole group.
    """
    kept, unkept = [member for member in group if member.keep], {member.key for member in group if not member.keep}

    @cache
    def in_place_of(stamp: str) -> list[str]:
        return [each.key for each in [member for member in kept if stamp and member.copy_of == stamp] or kept]

    for member in group:
        if not member.keep:
            is_as_found = member.copy_of and member.copy_of not in unkept
            yield member, [member.copy_of] if is_as_found else in_place_of(member.copy_of or member.stamp)
