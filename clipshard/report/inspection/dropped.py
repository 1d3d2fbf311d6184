"""The clips that a split's rules dropped."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from clipshard.dataset.entries import SCHEMA, to_entries
from clipshard.dataset.index import read_loose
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


def dropped_table(split: Split) -> Any:
    """Return the index's columns for the dropped clips, with the scores that they have."""
    return read_loose(split.paths.dropped_index) if split.description.num_dropped else SCHEMA.empty_table()


def dropped_groups(split: Split, table: Any, most: int) -> list[DroppedGroup]:
    """Return the rules, the one that dropped most first, each with up to `most` clips from all over the table."""
    groups = []
    for rule, count in sorted(split.description.dropped.items(), key=lambda item: -item[1]):
        own = table.filter(pc.equal(table["dropped_by"], rule))
        entries = to_entries(own.take(spread(len(own), most))) if len(own) else []
        examples = [
            DroppedClip(
                e.id,
                e.source,
                e.facts.start_us / MICROSECONDS,
                e.facts.end_us / MICROSECONDS if e.facts.seconds else None,
                dict(e.scores),
            )
            for e in entries
        ]
        groups.append(DroppedGroup(rule, count, examples))
    return groups
