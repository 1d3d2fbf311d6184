"""The steps from a build's outcomes to its published split."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from clipshard import storage
from clipshard.flow import Flow, Items, Sent, totals
from clipshard.steps.plan.indexing import Indexed
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish import clearing, publishing
from clipshard.steps.publish.lists import list_dropped, list_failures
from clipshard.steps.publish.outcomes import choose_shapes, has_open_shapes, settle_outcomes
from clipshard.steps.publish.placing import deal
from clipshard.steps.publish.sharding import Sink, write_part, write_shard
from clipshard.steps.publish.verdict import Plan, judge


def write_split(
    flow: Flow,
    job: Job,
    listing: Any,
    indexed: Indexed,
    matched: Mapping[str, Items],
    made: Mapping[str, Items],
    sink: Sink,
) -> list[Items]:
    """Take the outputs of `match` and of `by_video`. Return what `publish` takes."""
    earlier, groups, shapes = indexed.earlier, job.outcome_groups, None
    begin = flow.start("StartTotals", lambda: iter([("totals", 0, Tally())]))
    if has_open_shapes(job):
        counts = totals(flow, "AddShapes", [begin, matched, made], groups)
        shapes = flow.only(flow.step("ChooseShapes", choose_shapes, counts, earlier)["shapes"])
    settled = flow.step("Account", settle_outcomes, [made["outcomes"], matched["former"]], job, earlier, shapes)
    failures = flow.step("ListFailures", list_failures, [settled["failures"]], job)["lines"]
    tallies = totals(flow, "AddTotals", [begin, matched, settled], groups)
    judged = flow.step("Judge", judge, [*tallies, failures, indexed.unreadable], job, listing, earlier)
    plan = flow.only(judged["plan"])
    dealt = flow.step("Deal", _deal, [settled["unplaced"]], plan)
    members = [judged["shards"], *(each["members"] for each in (matched, settled, dealt))]
    shards = flow.step("WriteShards", write_shard, members, job, plan, earlier, sink, threads=partial(_writers, job))
    parts = flow.step("WriteIndex", write_part, [shards["entries"]], job, plan, earlier)
    dropped = flow.step("ListDropped", list_dropped, [matched["dropped"], settled["dropped"]], job, plan, earlier)
    return [judged["plan"], *(each["files"] for each in (shards, parts, dropped))]


def _deal(_: int, batches: Iterable[Any], plan: Plan) -> Sent:
    return deal(batches, plan.placement)


def _writers(job: Job) -> int:
    return min(job.settings.worker_count, 32)


def publish(flow: Flow, job: Job, written: Sequence[Items]) -> None:
    """Swap the split's files, and clear the work folder. These steps run even if none before them had any work."""
    begin = flow.start("StartPublish", lambda: iter([("begin", 0, None)]))["begin"]
    folders = flow.step("Swap", _swap, [begin, *written], job)["folders"]
    threads = clearing.AT_ONCE if storage.scheme(job.paths.output) else 1
    cleared = flow.step("ClearMedia", _clear, [folders], job, threads=lambda: threads)["cleared"]
    flow.step("ClearRest", _clear_rest, [cleared], job)


def _swap(_: int, given: Iterable[Any], job: Job) -> Sent:
    job.check_running()
    publishing.publish(job, given)
    return (("folders", number, folders) for number, folders in enumerate(clearing.folder_lists(job) or [[]]))


def _clear(_: int, lists: Iterable[list[str]], job: Job) -> Sent:
    for folders in lists:
        clearing.clear_folders(job, folders)
    yield "cleared", 0, None


def _clear_rest(_: int, __: Iterable[None], job: Job) -> Sent:
    clearing.clear_rest(job)
    return iter(())
