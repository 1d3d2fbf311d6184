"""A build's last step: decides whether to publish, and swaps the files in."""

import dataclasses
from collections.abc import Iterable

import xxhash

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.claim import own_claim
from clipshard.dataset.description import other_descriptions
from clipshard.dataset.failures import Failure, dropped_to_csv, to_csv
from clipshard.dataset.index import join_parts, to_part
from clipshard.dataset.labels import clash
from clipshard.errors import BuildError
from clipshard.records.facts import ClipFacts
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.rules import TOO_SHORT, Rules
from clipshard.steps.publish.accounting import account
from clipshard.steps.publish.describing import describe, fields_of
from clipshard.steps.publish.refusal import reason_to_refuse, refusal
from clipshard.steps.publish.sharding import NewShard, first_few, in_order
from clipshard.storage.threads import parallel_map
from clipshard.text import some


def publish(job: Job, new_shards: Iterable[NewShard], failures: list[Failure], dropped: list[Clip]) -> None:
    """Replace the split, or raise BuildError and leave it as it was. Calling it again changes nothing."""
    paths = job.paths
    with storage.lock(paths.output, wait=True):
        current = swap.published(paths)
        if current and current.last_run.id == job.run_id:
            _check_labels(job, current.labels, "Both are published, so rebuild this one")
            return
        labels = own_claim(paths, job.run_id).labels
        journal = swap.read_journal(paths)
        if journal is None or journal.description.last_run.id != job.run_id:
            shards = sorted({shard.number: shard for shard in new_shards}.values(), key=lambda shard: shard.number)
            journal = _prepare(job, shards, failures, in_order(dropped, None), labels)
            own_claim(paths, job.run_id)
            swap.write_journal(paths, journal)
        if not swap.finish(paths, journal, lambda: own_claim(paths, job.run_id)):
            raise BuildError(f"Files under {paths.output} vanished while publishing. Run the same command again.")
        # In a bucket two splits can pass the first check together. At least one fails this one.
        _check_labels(job, labels, "Both are published, so rebuild this one")


def _check_labels(job: Job, labels: dict[str, int], advice: str) -> None:
    settings = job.settings
    if settings.limit or (settings.overwrite and settings.label_map):
        return
    for other in other_descriptions(job.paths):
        if problem := clash(labels, other.labels):
            raise BuildError(f"Label numbers clash with the split {other.split!r}: {problem}. {advice}.")


def _prepare(
    job: Job, shards: list[NewShard], failures: list[Failure], dropped: list[Clip], labels: dict[str, int]
) -> swap.Journal:
    """Return the journal of the swap, with all its new files written, or raise BuildError."""
    paths, settings = job.paths, job.settings
    if len(shards) != settings.num_shards:
        raise BuildError(f"The runner delivered {len(shards)} of {settings.num_shards} shards.")
    if not settings.overwrite and (foreign := swap.foreign_files(paths)):
        raise BuildError(f"Files that clipshard did not write have appeared: {some(foreign, 3)}. See --overwrite.")
    scores = [field.name for field in fields_of(job, shards) if field.is_score]
    index = join_parts(parallel_map(storage.read, (shard.index_part for shard in shards), paths.output), scores)
    earlier = swap.last_described(paths)
    recipe = job.workspace.recipe
    twins_serve = not (settings.transform_takes_clip or recipe.computes_while_decoding)
    found = account(paths, earlier, index, failures, dropped, twins_serve)
    found = dataclasses.replace(found, lost_parts=first_few(pair for each in shards for pair in each.tally.lost_parts))
    records, failed_rows = sum(each.shard.num_examples for each in shards), sum(each.share for each in failures)
    if why := reason_to_refuse(job, found, records, len(dropped), failed_rows):
        raise refusal(job, why, failures)
    _check_labels(job, labels, "Nothing was published. Run the same command again")

    moves = [_move(job, each.path, paths.file(each.shard.name), each.shard.checksum) for each in shards if each.path]
    moves += [index_move := _staged(job, paths.index, index), _staged(job, paths.failures, to_csv(failures))]
    names = {each.shard.name for each in shards}
    stale = [name for name in swap.shard_files(paths) if name not in names]
    if entries := [_listed(clip, recipe.rules).entry() for clip in dropped]:
        moves.append(_staged(job, paths.dropped, dropped_to_csv(entries)))
        moves.append(_staged(job, paths.dropped_index, join_parts([to_part(entries)], scores)))
    elif earlier and earlier.num_dropped:
        stale += map(paths.relative, (paths.dropped, paths.dropped_index))
    description = describe(
        job,
        earlier,
        shards,
        failures=failures,
        dropped=dropped,
        labels=labels,
        index_checksum=index_move.checksum,
        removed=found.removed,
    )
    return swap.Journal(description, moves, stale)


def _listed(clip: Clip, rules: Rules) -> Clip:
    """List no more than a first build knows, which opens no dropped row's video and decodes few short clips."""
    if clip.is_dropped_row:
        return dataclasses.replace(clip, source_version="")
    if clip.dropped_by != TOO_SHORT:
        return clip
    start, end, row = clip.facts.start_us, clip.facts.end_us, clip.row
    if not clip.segments and row.end_us is not None and rules.is_too_short(row.end_us - start):
        end = row.end_us
    return dataclasses.replace(clip, facts=ClipFacts(start, end), media=None, parts=())


def _move(job: Job, source: str, target: str, checksum: str) -> swap.Move:
    return swap.Move(job.paths.relative(source), job.paths.relative(target), checksum)


def _staged(job: Job, target: str, data: bytes) -> swap.Move:
    checksum = xxhash.xxh3_128_hexdigest(data)
    source = storage.join(job.paths.run(job.run_id), checksum)
    storage.write(source, data, durable=True)
    return _move(job, source, target, checksum)
