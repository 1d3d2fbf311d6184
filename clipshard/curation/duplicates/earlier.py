"""What a search takes over from the list before it: people's edits, and the verdicts on clips that are dropped.

A dropped clip has no frames to look at. So it stays dropped while the clip that it went for is there, and otherwise it
comes back, for the next search to judge.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from clipshard.curation.duplicates.choice import Choice
from clipshard.curation.duplicates.groups import SignedClip, best_of
from clipshard.curation.duplicates.list_file import Member, Remark
from clipshard.curation.duplicates.signature import is_sure_copy
from clipshard.curation.duplicates.verdicts import Verdicts, holders


@dataclass
class Carried:
    """All clips are named by their stamps."""

    choices: dict[str, Choice] = field(default_factory=dict)
    settled: dict[str, frozenset[str]] = field(default_factory=dict)
    """The kept clips of the groups that somebody edited, each with its group."""
    ties: list[list[str]] = field(default_factory=list)
    """Clips that must stay in one group for those to keep their meaning."""


def carry_over(verdicts: Verdicts, signed: Mapping[str, SignedClip]) -> Carried:
    carried = Carried()
    for listed in verdicts.groups:
        was_looked_at = any(member.stamp for member in listed)
        group = _stamped(listed, verdicts, signed)
        present = {member.stamp for member in group if member.stamp in signed}
        tied = []
        for member, keys in holders(group):
            there = [key for key in keys if key in signed]
            if member.stamp not in present or (keys and not there):
                continue
            is_chosen = keys != [member.copy_of]  # Somebody has dropped it, or the clip that it went for.
            is_dropped = member.stamp in verdicts.dropped
            if is_chosen or (is_dropped and (was_looked_at or _is_sure_leak(signed[member.stamp], signed[there[0]]))):
                note = Remark.EDITED if member.is_edited else member.note
                carried.choices[member.stamp] = Choice(False, note, member.copy_of)
                tied += [member.stamp, *there[:1]]
        if any(member.is_edited for member in group):
            kept = [member for member in group if member.keep and member.stamp in present]
            carried.settled |= dict.fromkeys((member.stamp for member in kept), frozenset(present))
            for member in kept:
                note = Remark.EDITED if member.is_edited else member.note
                carried.choices[member.stamp] = Choice(True, note, member.copy_of)
            tied += [member.stamp for member in kept]
        if tied:
            carried.ties.append(tied)
    return carried


def _is_sure_leak(clip: SignedClip, holder: SignedClip) -> bool:
    """Of the verdicts that no close look has backed, only these are safe to keep."""
    return clip.would_leak(holder) and (clip.shared_us(holder) > 0 or is_sure_copy(clip.signature, holder.signature))


def _stamped(group: list[Member], verdicts: Verdicts, signed: Mapping[str, SignedClip]) -> list[Member]:
    """Give the lines that lack one the stamp of their clip.

    Where none has one, nothing says what the search had chosen. Then it counts as an edit if the group keeps anything
    else than its best clip.
    """
    stamped = [replace(each, stamp=found.stamp) if (found := verdicts.clips.get(each.key)) else each for each in group]
    rivals = {member.stamp: signed[member.stamp] for member in stamped if member.stamp in signed}
    if any(member.stamp for member in group) or not rivals:
        return stamped
    best = best_of(list(rivals.values()))
    first = next(stamp for stamp, clip in rivals.items() if clip is best)
    return [
        replace(each, copy_of="" if each.stamp == first or (each.keep and not each.stamp) else first)
        for each in stamped
    ]


def passed_on(carried: Choice, choices: Mapping[str, Choice]) -> Choice:
    """Return the choice for a dropped clip, given that the search may since have dropped the clip that it went for."""
    holder = choices.get(carried.copy_of)
    if carried.keep or holder is None or holder.keep:
        return carried
    return replace(carried, copy_of=holder.copy_of) if holder.note == Remark.COPY else Choice(True, Remark.RETURNS)
