"""The clips that a split's rules dropped."""

from collections import Counter
from dataclasses import dataclass

import pyarrow.compute as pc

from clipshard.dataset.entries import Entry, to_entries
from clipshard.dataset.split import Split
from clipshard.media.units import MICROSECONDS
from clipshard.report.inspection.splits import spread


@dataclass(frozen=True)
class DroppedClip:
    id: str
    video_path: str
    start: float
    end: float | None
    """None for a row with no end, whose video was not opened."""
    scores: dict[str, float]


@dataclass(frozen=True)
class DroppedGroup:
    rule: str
    count: int
    examples: list[DroppedClip]


def _clip(entry: Entry) -> DroppedClip:
    facts = entry.facts
    end = facts.end_us / MICROSECONDS if facts.seconds else None
    return DroppedClip(entry.id, entry.source, facts.start_us / MICROSECONDS, end, dict(entry.scores))


def dropped_groups(split: Split, most: int) -> list[DroppedGroup]:
    """Return the rules, the one that dropped most first, each with up to `most` clips from all over the split."""
    counts = sorted(split.description.dropped.items(), key=lambda item: -item[1])
    groups, seen = [DroppedGroup(rule, count, []) for rule, count in counts], Counter[str]()
    for table in split.dropped_tables():
        for group in groups:
            own, before = pc.indices_nonzero(pc.equal(table["dropped_by"], group.rule)), seen[group.rule]
            if wanted := [rank - before for rank in spread(group.count, most) if 0 <= rank - before < len(own)]:
                group.examples.extend(map(_clip, to_entries(table.take(own.take(wanted)))))
            seen[group.rule] += len(own)
    return groups
