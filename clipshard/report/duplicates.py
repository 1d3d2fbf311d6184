"""The groups of `_meta/duplicates.csv`, with those that leak from one split into another first."""

from dataclasses import dataclass

from clipshard import storage
from clipshard.curation.duplicates.list_file import Member, across_splits, read_members
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import column_values
from clipshard.report.strips import Strip, draw, make_glimpse

_MOST_GROUPS, _MOST_COPIES = 12, 4


@dataclass(frozen=True)
class ShownDuplicate:
    member: Member
    has_record: bool
    """False once `drop_duplicates` has dropped it, or its row is gone."""
    strip: Strip | None


@dataclass(frozen=True)
class Group:
    name: str
    splits: list[str]
    """Those between which it leaks, as far as they still have the records."""
    copies: list[ShownDuplicate]
    more: int


@dataclass(frozen=True)
class Duplicates:
    num_groups: int
    leaks: list[list[Member]]
    """For each group that leaks, its members that have records."""
    repeats: list[Member]
    """Those in the other groups that are marked to be dropped, and still have records."""
    shown: list[Group]
    damage: list[str]


def _places(split: Split, members: list[Member]) -> dict[Member, int]:
    """Return where in the split those members are that it has."""
    own = [member for member in members if member.split == split.paths.split]
    wanted = {member.id for member in own}
    found = {name: place for place, name in enumerate(column_values(split, "id") if own else ()) if name in wanted}
    return {member: found[member.id] for member in own if member.id in found}


def _varied(leaks: list[Member], members: list[Member], places: dict[Member, int]) -> list[Member]:
    """Return a group's members with one of each split first, so that a leak shows however few there is room for."""
    leaking = set(leaks)
    ranked = sorted(members, key=lambda member: (member not in leaking, member not in places, not member.keep))
    firsts = {member.split: member for member in reversed(ranked) if member in places}
    return sorted(ranked, key=lambda member: firsts.get(member.split) != member)


def survey_duplicates(splits: list[Split], most_bytes: int) -> Duplicates | None:
    """Return None if duplicates were never looked for. Raise UsageError if the file can't be read."""
    if not storage.exists(path := splits[0].paths.duplicates):
        return None
    members = read_members(path)
    places = {member: place for split in splits for member, place in _places(split, members).items()}
    groups: dict[str, list[Member]] = {}
    for member in members:
        groups.setdefault(member.group, []).append(member)
    present = {name: [member for member in group if member in places] for name, group in groups.items()}
    leaks = {name: across_splits(group) for name, group in present.items()}
    homes = {name: sorted({member.split for member in group}) for name, group in leaks.items()}
    order = sorted(groups, key=lambda name: (not leaks[name], -len(present[name])))
    chosen = {name: _varied(leaks[name], groups[name], places)[:_MOST_COPIES] for name in order[:_MOST_GROUPS]}
    strips: dict[tuple[str, str], Strip] = {}
    damage: list[str] = []
    for split in splits:
        wanted = [places[m] for group in chosen.values() for m in group if m in places and m.split == split.paths.split]
        with split.index() as index:
            drawn = draw(make_glimpse, split, index.at(wanted), most_bytes // len(splits))
        strips |= {(split.paths.split, clip_id): strip for clip_id, strip in drawn.strips.items()}
        damage += drawn.damage.values()
    shown = [
        Group(
            name,
            homes[name],
            [ShownDuplicate(member, member in places, strips.get((member.split, member.id))) for member in group],
            len(groups[name]) - len(group),
        )
        for name, group in chosen.items()
    ]
    repeats = [member for name in order if not leaks[name] for member in present[name] if not member.keep]
    return Duplicates(len(groups), [leaks[name] for name in order if leaks[name]], repeats, shown, damage)
