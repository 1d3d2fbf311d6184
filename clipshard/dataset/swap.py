"""Replaces a split's files with new ones.

Many files can't be replaced in one step, and a build may be killed between any two. So the swap goes by a journal:

1. The new shards, index and lists are written under `_work/`, where no reader looks.
2. The journal, `_meta/SPLIT.publishing`, is written in one step. It lists each move and each file to remove, and holds
   the new description. From now on readers refuse the split, since it may be a mixture of old and new.
3. The files are moved in, and the stale ones removed.
4. The description is replaced, and the journal removed. Readers see the new split.

A build that is killed before step 2 has changed nothing. After it, the next build finishes the swap before it does
anything else. Every step can be done twice: a move whose source is gone is done if its target has the right checksum.
"""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass

from clipshard import storage
from clipshard.dataset import failures
from clipshard.dataset.description import Description, NotADescription, file_checksum, find_description
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError
from clipshard.storage.threads import parallel_map


@dataclass(frozen=True)
class Move:
    """Both paths are relative to the dataset's folder."""

    source: str
    target: str
    checksum: str


@dataclass(frozen=True)
class Journal:
    description: Description
    moves: list[Move]
    stale: list[str]
    """Files to remove."""


def read_journal(paths: SplitPaths) -> Journal | None:
    if (data := storage.read_if_there(paths.journal)) is None:
        return None
    try:
        content = json.loads(data)
        moves = [Move(**move) for move in content["moves"]]
        journal = Journal(Description.from_dict(content["description"]), moves, content["stale"])
        own = (paths.index, paths.failures, paths.dropped, paths.dropped_index)
        touched = [*journal.stale, *(move.target for move in moves)]
        if not all(paths.is_shard_name(name) or paths.file(name) in own for name in touched) or not all(
            paths.file(move.source).startswith(paths.runs) and "/../" not in move.source for move in moves
        ):
            raise ValueError("it names files of others")
    except (ValueError, KeyError, TypeError):
        raise DatasetError(f"{paths.journal} is damaged. Remove it, and build with --overwrite.") from None
    return journal


def write_journal(paths: SplitPaths, journal: Journal) -> None:
    storage.write(paths.journal, json.dumps(dataclasses.asdict(journal)).encode(), durable=True)


def finish(paths: SplitPaths, journal: Journal, still_ours: Callable[[], object] = lambda: None) -> bool:
    """Carry out a journal, from wherever it stopped. Return False if some of its new files are lost."""

    def carry_out(move: Move) -> bool:
        still_ours()
        target = paths.file(move.target)
        try:
            storage.move(paths.file(move.source), target)
        except FileNotFoundError:
            return storage.exists(target) and file_checksum(target) == move.checksum
        return True

    if not all(list(parallel_map(carry_out, journal.moves, paths.output))):
        return False
    still_ours()
    list(parallel_map(storage.delete, map(paths.file, journal.stale), paths.output))
    old = journal.description.shards
    try:
        files = list(parallel_map(storage.stat, (paths.file(shard.name) for shard in old), paths.output))
    except FileNotFoundError:
        return False
    shards = [
        dataclasses.replace(shard, version=shard.version or file.version)
        for shard, file in zip(old, files, strict=True)
    ]
    still_ours()
    storage.write(paths.description, dataclasses.replace(journal.description, shards=shards).to_json(), durable=True)
    storage.delete(paths.journal)
    return True


def published(paths: SplitPaths) -> Description | None:
    """Return the description of the split that a build can take records from."""
    try:
        return None if storage.exists(paths.journal) else find_description(paths)
    except NotADescription:
        return None


def last_described(paths: SplitPaths) -> Description | None:
    """Return the latest description, even if it is that of a swap which could not be finished."""
    journal = read_journal(paths)
    return journal.description if journal else published(paths)


def begun_by(paths: SplitPaths, run_id: str) -> bool:
    """Tell whether a build has come as far as its swap. Its earlier steps then have nothing left to do."""
    description = last_described(paths)
    return description is not None and description.last_run.id == run_id


def shard_files(paths: SplitPaths) -> list[str]:
    """Return the names that `SPLIT-*-of-*` would find, whoever wrote the files."""
    return [name for name in storage.names(paths.output) if paths.is_shard_name(name)]


def foreign_files(paths: SplitPaths) -> list[str]:
    """Return the files that publishing would replace or remove, and that we did not write."""
    ours: set[str] = set()
    foreign = []
    journal = read_journal(paths)
    try:
        description = find_description(paths)
    except NotADescription:
        description = None
        foreign.append(paths.description)
    for known in (description, journal and journal.description):
        ours.update(shard.name for shard in (known.shards if known else ()))
    if journal:
        ours.update(journal.stale)
    elif description is None:
        if storage.exists(paths.index):
            foreign.append(paths.index)
        if storage.exists(paths.failures) and storage.read(paths.failures, 0, len(failures.HEADER)) != failures.HEADER:
            foreign.append(paths.failures)
    if storage.exists(paths.dropped) and not storage.exists(paths.dropped_index) and not journal:
        foreign += [] if description and description.num_dropped else [paths.dropped]
    return [paths.file(name) for name in shard_files(paths) if name not in ours] + foreign
