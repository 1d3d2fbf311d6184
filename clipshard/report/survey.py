"""Gathers what the report says of one split: figures over all records, and strips of a few."""

import posixpath
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from clipshard.dataset.description import Description
from clipshard.dataset.split import Split
from clipshard.media.units import MICROSECONDS
from clipshard.report import charts
from clipshard.report.inspection.dropped import DroppedGroup, dropped_groups, dropped_table
from clipshard.report.inspection.splits import FailureGroup, failure_groups, label_counts
from clipshard.report.sampling import choose
from clipshard.report.scores import Score, survey_scores
from clipshard.report.strips import FLAWED_SHARE, Defect, Strip, draw, make_strip, scored_flaws

_COLUMNS = ("label", "source", "source_version", "start_us", "end_us", "source_width", "source_height")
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
    description: Description
    seconds: float
    videos: Any
    """An Arrow table with a row a video: its `source`, its whole `path`, and its source and version as `file`."""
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
    """Of the clips at the scores' ends, by id."""
    dropped: list[DroppedGroup]
    num_unread: int
    """Sampled records that were left out, as too much to read."""
    damage: list[str]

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


def _videos(table: Any, root: str) -> Any:
    unique = table.group_by(["source", "source_version"], use_threads=False).aggregate([])
    source = unique["source"]
    is_whole = pc.match_substring_regex(source, "^(/|[A-Za-z][A-Za-z0-9+.-]+://)")
    base = posixpath.normpath(root).encode(errors="replace").decode()
    path = pc.if_else(is_whole, source, pc.binary_join_element_wise(base, source, "/"))
    file = pc.binary_join_element_wise(source, unique["source_version"], "\n")
    return unique.select(["source"]).append_column("path", path).append_column("file", file)


def _flawed(split: Split, strips: list[Strip]) -> list[Flawed]:
    """Find the flaws in the index where the build measured them, and else in the sampled clips."""
    scored, found = scored_flaws(split.description), []
    table = split.table(["source", "row", *map(str, scored)]) if scored else None
    for flaw in Defect:
        if table is not None and flaw in scored:
            chosen = pc.field(str(flaw)) >= FLAWED_SHARE
            if flaw == Defect.FROZEN and Defect.BLACK in scored:
                chosen &= pc.field(str(Defect.BLACK)) < FLAWED_SHARE
            rows = table.filter(chosen)
            count, examples = len(rows), [(row["source"], row["row"]) for row in rows[:_FLAWED_EXAMPLES].to_pylist()]
        else:
            examples = [(strip.entry.source, strip.entry.row) for strip in strips if flaw in strip.flaws]
            count = len(examples)
        if count:
            found.append(Flawed(flaw, count, flaw not in scored, [f"{path} (row {row})" for path, row in examples]))
    return found


def survey(split: Split, quota: int, most_bytes: int) -> Survey:
    """Read some columns of the index, up to `quota` records for strips, and twice as many for the scores' ends.

    Each of the two samples is cut to `most_bytes`, or to one record.
    """
    description, names = split.description, split.description.label_names
    with split.index() as index:
        table = index.table(_COLUMNS)
        chosen = choose(table["label"], quota)
        entries = index.at([place for _, place in chosen])
    drawn, dropped = draw(make_strip, split, entries, most_bytes), dropped_table(split)
    groups: dict[int | None, list[Strip]] = {}
    for (number, _), entry in zip(chosen, entries, strict=True):
        if entry.id in drawn.strips:
            groups.setdefault(number, []).append(drawn.strips[entry.id])
    scores, glimpses = survey_scores(split, dropped, 2 * quota, most_bytes)
    lengths = pc.subtract(table["end_us"], table["start_us"]).to_numpy()
    labels_a_record = pc.list_value_length(table["label"]).to_numpy()
    return Survey(
        description,
        seconds=float(lengths.sum()) / MICROSECONDS,
        videos=_videos(table, description.settings["video_root_path"] or ""),
        label_counts=label_counts(description, table["label"]),
        num_unlabelled=int((labels_a_record == 0).sum()),
        num_multi_label=int((labels_a_record > 1).sum()),
        lengths=charts.length_bars(lengths),
        sizes=charts.size_bars(table["source_width"].to_numpy(), table["source_height"].to_numpy()),
        failures=failure_groups(split, _EXAMPLES),
        groups={
            None if number is None else names.get(number, str(number)): groups[number]
            for number in sorted(groups, key=lambda number: (number is None, number))
        },
        flawed=_flawed(split, list(drawn.strips.values())),
        scores=scores,
        glimpses=glimpses.strips,
        dropped=dropped_groups(split, dropped, _EXAMPLES),
        num_unread=drawn.num_unread,
        damage=list((drawn.damage | glimpses.damage).values()),
    )
