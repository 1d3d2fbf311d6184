"""A build's last step: decides whether to publish, and swaps the files in."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from clipshard import storage
from clipshard.dataset import swap, versions
from clipshard.dataset.claim import own_claim
from clipshard.dataset.description import other_descriptions
from clipshard.dataset.failures import HEADER, dropped_header
from clipshard.dataset.labels import clash
from clipshard.errors import BuildError
from clipshard.steps.plan.job import Job
from clipshard.steps.publish.describing import describe
from clipshard.steps.publish.sharding import NewPart, NewShard
from clipshard.steps.publish.staged_files import Lines, NewFile, joined, staged
from clipshard.steps.publish.verdict import Plan
from clipshard.text import some


def publish(job: Job, given: Iterable[Plan | NewFile | Lines | None]) -> None:
    """Replace the split, or raise BuildError and leave it as it was. Calling it again changes nothing."""
    paths = job.paths
    with storage.lock(paths.output, wait=True):
        current = swap.published(paths)
        if not (current and current.last_run.id == job.run_id):
            labels = own_claim(paths, job.run_id).labels or {}
            journal = swap.read_journal(paths)
            if journal is None or journal.description.last_run.id != job.run_id:
                journal = _prepare(job, list(given), labels)
                own_claim(paths, job.run_id)
                swap.begin(paths, journal)
            if not swap.finish(paths, journal, lambda: own_claim(paths, job.run_id)):
                raise BuildError(f"Files under {paths.output} vanished while publishing. Run the same command again.")
            current = journal.description
        versions.sweep(paths, current)
        # In a bucket two splits can pass the first check together. At least one fails this one.
        _check_labels(job, current.labels, "Both are published, so rebuild this one")


def _check_labels(job: Job, labels: dict[str, int], advice: str) -> None:
    settings = job.settings
    if settings.limit or (settings.overwrite and settings.label_map):
        return
    for other in other_descriptions(job.paths):
        if problem := clash(labels, other.labels):
            raise BuildError(f"Label numbers clash with the split {other.split!r}: {problem}. {advice}.")


def _prepare(job: Job, given: list[Any], labels: dict[str, int]) -> swap.Journal:
    """Return the journal of the swap, with all its new files written, or raise BuildError."""
    paths, settings, earlier = job.paths, job.settings, swap.described(job.paths)
    (plan,) = (each for each in given if isinstance(each, Plan))
    files = sorted(
        {each.file.name: each for each in given if isinstance(each, NewFile)}.values(),
        key=lambda each: (len(each.file.name), each.file.name),
    )
    shards, parts = (
        [each.file for each in files if isinstance(each, NewShard)],
        [each for each in files if isinstance(each, NewPart)],
    )
    dropped_index, tally = [each.file for each in files if type(each) is NewFile], plan.tally
    delivered = [
        sum(each.num_examples for each in kind) for kind in (shards, [part.file for part in parts], dropped_index)
    ]
    if len(shards) != plan.placement.count or delivered != [tally.counts["records"]] * 2 + [tally.dropped.total()]:
        raise BuildError(
            f"The runner delivered {len(shards)} of {plan.placement.count} shards, or not all of their records."
        )
    if not settings.overwrite and (foreign := swap.foreign_files(paths)):
        raise BuildError(f"Files that clipshard did not write have appeared: {some(foreign, 3)}. See --overwrite.")
    _check_labels(job, labels, "Nothing was published. Run the same command again")

    def listed(path: str, count: int, header: bytes, stretches: list[Lines]) -> NewFile:
        return staged(
            job, paths.relative(path), count, partial(joined, header, stretches), earlier.lists if earlier else ()
        )

    lists = [listed(paths.failures, tally.failures.total(), HEADER, plan.failures)]
    if stretches := [each for each in given if isinstance(each, Lines)]:
        lists.append(
            listed(paths.dropped, tally.dropped.total(), dropped_header(sorted(tally.dropped_scores)), stretches)
        )
    new = describe(job, earlier, plan, labels, shards, parts, dropped_index, [each.file for each in lists])
    moves = [
        swap.Move(paths.relative(each.path), each.file.name, each.file.checksum)
        for each in (*files, *lists)
        if each.path
    ]
    # keep_versions 0 says that none is wanted, even if this build makes no version.
    keep = None if earlier and earlier.version == new.version and settings.keep_versions else settings.keep_versions
    return swap.Journal(new, moves, swap.stale_files(paths, earlier, new), keep)
