"""Writes a stretch of the list of failures, or of the dropped clips."""

from collections.abc import Iterable

from clipshard.dataset.description import Description
from clipshard.dataset.entries import getter, to_entry, to_table
from clipshard.dataset.failures import Failure, dropped_lines, failure_lines
from clipshard.dataset.index import to_parquet, with_scores
from clipshard.flow import Sent
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.matching import Member
from clipshard.steps.publish.staged_files import Lines, staged
from clipshard.steps.publish.verdict import Plan

_order = getter("row", "segment", "id")


def list_failures(key: int, batches: Iterable[list[Failure]], job: Job) -> Sent:
    yield "lines", 0, Lines.of(job, key, failure_lines(failure for batch in batches for failure in batch))


def list_dropped(key: int, batches: Iterable[list[Member]], job: Job, plan: Plan, earlier: Description | None) -> Sent:
    members = sorted(
        (member for batch in batches for member in batch),
        key=lambda each: (_order(each[0])[0], each[1], _order(each[0])),
    )
    lines, paths = [line for line, _, _ in members], job.paths
    yield "files", 0, Lines.of(job, key, dropped_lines(map(to_entry, lines), sorted(plan.tally.dropped_scores)))
    name, data = (
        paths.part_name(paths.dropped_index, key, len(plan.tally.dropped_parts)),
        to_parquet(with_scores(to_table(lines), plan.scores)),
    )
    yield "files", 0, staged(job, name, len(lines), lambda: [data], earlier.dropped_index if earlier else ())
