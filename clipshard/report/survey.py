"""Gathers what the report says of one split: figures over all records, and strips of a few."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from clipshard.dataset.description import Description
from clipshard.dataset.split import Split
from clipshard.media.units import MICROSECONDS
from clipshard.report import charts
from clipshard.report.buckets import Buckets, survey_buckets
from clipshard.report.inspection.splits import FailureGroup, LabelTally, failure_groups, lengths_us
from clipshard.report.near_misses import DroppedByRule, near_misses
from clipshard.report.sampling import choose
from clipshard.report.scores import Score, survey_scores
from clipshard.report.strips import FLAWED_SHARE, Defect, Strip, draw, make_glimpse, make_strip, scored_flaws
from clipshard.report.videos import count_videos

_COLUMNS = ("label", "start_us", "end_us", "source_width", "source_height")
_EXAMPLES, _FLAWED_EXAMPLES = 5, 8


@dataclass(frozen=True)
class Flawed:
    flaw: Defect
    count: int
    is_sampled: bool
    """Whether the count is of the sampled clips alone."""
    examples: list[str]


@dataclass(frozen=True)
class Survey:
    split: Split
    seconds: float
    num_videos: int
    label_counts: dict[str, int]
    num_unlabelled: int
    num_multi_label: int
    lengths: list[charts.Bar]
    sizes: list[charts.Bar]
    failures: list[FailureGroup]
    groups: dict[str | None, list[Strip]]
    """The sampled clips by label."""
    flawed: list[Flawed]
    scores: list[Score]
    glimpses: dict[str, Strip]
    """Of the clips at the scores' ends and in the buckets, by id."""
    dropped: list[DroppedByRule]
    buckets: Buckets | None
    noted: dict[str, list[str]]
    """The first clips that have each note, as far as the index tells."""
    num_unread: int
    """Sampled records that were left out, as too much to read."""
    damage: list[str]

    @property
    def description(self) -> Description:
        return self.split.description

    @property
    def name(self) -> str:
        return self.description.split

    @property
    def strips(self) -> list[Strip]:
        return [strip for group in self.groups.values() for strip in group]

    @property
    def has_quality(self) -> bool:
        return bool(scored_flaws(self.description))

    @property
    def present(self) -> set[str]:
        """The classes that have a record."""
        return {name for name, count in self.label_counts.items() if count}


def _flawed(split: Split, strips: list[Strip]) -> list[Flawed]:
    """Find the flaws in the index where the build measured them, and else in the sampled clips."""
    scored = scored_flaws(split.description)
    examples = {
        flaw: [(strip.entry.source, strip.entry.row) for strip in strips if flaw in strip.flaws and flaw not in scored]
        for flaw in Defect
    }
    counts = {flaw: len(found) for flaw, found in examples.items()}
    for table in split.tables(["source", "row", *map(str, scored)]) if scored else ():
        for flaw in scored:
            chosen = table[str(flaw)].to_numpy() >= FLAWED_SHARE
            if flaw == Defect.FROZEN and Defect.BLACK in scored:
                chosen &= table[str(Defect.BLACK)].to_numpy() < FLAWED_SHARE
            counts[flaw] += int(chosen.sum())
            if room := _FLAWED_EXAMPLES - len(examples[flaw]):
                examples[flaw] += [(row["source"], row["row"]) for row in table.filter(chosen)[:room].to_pylist()]
    return [
        Flawed(flaw, count, flaw not in scored, [f"{path} (row {row})" for path, row in examples[flaw]])
        for flaw, count in counts.items()
        if count
    ]


def _noted(split: Split) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {note: [] for note in split.description.notes}
    for table in split.tables(["source", "start_us", "notes", "parts"]) if found else ():
        parts, lists = table["parts"].combine_chunks(), table["notes"].combine_chunks()
        of_parts = pc.struct_field(parts.flatten(), "notes")
        notes = pa.concat_arrays([lists.flatten(), of_parts.flatten()])
        rows = pa.concat_arrays(
            [pc.list_parent_indices(lists), pc.list_parent_indices(parts).take(pc.list_parent_indices(of_parts))]
        )
        for note, clips in found.items():
            first = table.take(rows.filter(pc.equal(notes, note))[: _FLAWED_EXAMPLES - len(clips)]).to_pylist()
            clips += [f"{row['source']} at {row['start_us'] / MICROSECONDS:.2f} s" for row in first]
    return found


def survey(split: Split, quota: int, most_bytes: int) -> Survey:
    """Read some columns of the index, up to `quota` records for strips, and twice as many for the scores' ends.

    Each of the two samples is cut to `most_bytes`, or to one record.
    """
    description, names = split.description, split.description.label_names
    labels, total_us, lengths, sizes = LabelTally(), 0, Counter[float](), Counter[int]()
    with split.index() as index:
        for table in index.tables(_COLUMNS):
            labels.add(table)
            total_us += int((own := lengths_us(table)).sum())
            charts.tally_lengths(lengths, own)
            charts.tally_sizes(sizes, table["source_width"].to_numpy(), table["source_height"].to_numpy())
        chosen = choose(labels, index.tables(["label"]), quota)
        entries = index.at([place for _, place in chosen])
    drawn = draw(make_strip, split, entries, most_bytes)
    groups: dict[int | None, list[Strip]] = {}
    for (number, _), entry in zip(chosen, entries, strict=True):
        if entry.id in drawn.strips:
            groups.setdefault(number, []).append(drawn.strips[entry.id])
    scores, glimpses = survey_scores(split, 2 * quota, most_bytes)
    buckets = survey_buckets(split)
    examples = [entry for bucket in buckets.shown for entry in bucket.examples] if buckets else []
    bucketed = draw(make_glimpse, split, examples[:quota], most_bytes)
    return Survey(
        split,
        seconds=total_us / MICROSECONDS,
        num_videos=count_videos(split),
        label_counts=labels.by_name(description),
        num_unlabelled=labels.num_unlabelled,
        num_multi_label=labels.num_multi_label,
        lengths=charts.length_bars(lengths),
        sizes=charts.size_bars(sizes),
        failures=failure_groups(split, _EXAMPLES),
        groups={
            None if number is None else names.get(number, str(number)): groups[number]
            for number in sorted(groups, key=lambda number: (number is None, number))
        },
        flawed=_flawed(split, list(drawn.strips.values())),
        scores=scores,
        glimpses=glimpses.strips | bucketed.strips,
        dropped=near_misses(split, quota),
        buckets=buckets,
        noted=_noted(split),
        num_unread=drawn.num_unread,
        damage=list((drawn.damage | glimpses.damage | bucketed.damage).values()),
    )
