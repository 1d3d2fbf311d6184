"""Replaces a split's files with those of a build, or of a version that is restored.

Many files can't be replaced in one step, and a command may be killed between any two. So the swap goes by a journal:

1. The new shards, index and lists wait under `_work/`, or among the kept versions' files.
2. The journal, `_meta/SPLIT.publishing`, is written in one step. It lists each move and each file to remove, and holds
   the new description. From now on the split can't be opened, since it may be a mixture of old and new.
3. The old description is copied among the kept versions. Each file that is replaced moves there too, and then the new
   one moves in. So a reader that is open always finds its file in one of the two places.
4. The description is replaced, the versions that are too old are given up, and the journal is removed.

A command that is killed before step 2 has changed nothing. After it, the next one finishes the swap before it does
anything else. Every step can be done twice: a move whose source is gone is done if its target has the right checksum.
If new files are lost, the old ones are moved back.
"""

import dataclasses
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from clipshard import storage
from clipshard.dataset import failures, versions
from clipshard.dataset.description import Description, File, NotADescription, file_checksum, find_description
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, UsageError, log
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
    """Files that the new description lacks."""
    keep: int | None = None
    """How many earlier versions to keep afterwards. None gives up none."""


def read_journal(paths: SplitPaths) -> Journal | None:
    if (data := storage.read_if_there(paths.journal)) is None:
        return None
    try:
        content = json.loads(data)
        moves = [Move(**move) for move in content["moves"]]
        journal = Journal(Description.from_dict(content["description"]), moves, content["stale"], content.get("keep"))
        touched = [*journal.stale, *(move.target for move in moves)]
        if not all(map(paths.is_own, touched)) or not all(
            paths.file(move.source).startswith((paths.runs, paths.versions)) and "/../" not in move.source
            for move in moves
        ):
            raise ValueError("it names files of others")
    except (ValueError, KeyError, TypeError):
        raise DatasetError(f"{paths.journal} is damaged. Remove it, and build with --overwrite.") from None
    return journal


def begin(paths: SplitPaths, journal: Journal) -> None:
    """Write the journal. A swap that moves no file needs none, and so never shuts readers out."""
    if journal.moves or journal.stale:
        storage.write(paths.journal, json.dumps(dataclasses.asdict(journal)).encode(), durable=True)


def finish(paths: SplitPaths, journal: Journal, still_ours: Callable[[], object] = lambda: None) -> bool:
    """Carry out a journal, from wherever it stopped. If some of its new files are lost, undo it and return False."""
    new, old = journal.description, described(paths)
    replaced = {each.name: path for path, each in versions.own_files(paths, old, new).items()} if old else {}

    def put_aside(name: str) -> None:
        still_ours()
        if name in replaced and not storage.exists(replaced[name]):
            with suppress(FileNotFoundError, IsADirectoryError):
                storage.set_aside(paths.file(name), replaced[name])

    def remove(name: str) -> None:
        put_aside(name)
        if storage.exists(paths.file(name)):
            storage.delete(paths.file(name))

    def move_in(move: Move) -> bool:
        source, target = paths.file(move.source), paths.file(move.target)
        if storage.exists(source):
            put_aside(move.target)
            with suppress(FileNotFoundError):  # A cluster may run a second attempt beside this one.
                storage.move(source, target)
                return True
        return storage.exists(target) and move.checksum in ("", file_checksum(target))

    if old and old.version != new.version:
        storage.write(paths.kept_description(old.version), old.to_json(), durable=True)
    # An index may turn from a file into a folder, or back, so the stale files go first.
    list(parallel_map(remove, journal.stale, paths.output))
    for index in {paths.index, paths.dropped_index} & {paths.file(move.target) for move in journal.moves}:
        _delete_hidden(index)
    _delete_empty_indexes(paths)
    try:
        is_whole = all(list(parallel_map(move_in, journal.moves, paths.output)))
        shards = list(parallel_map(partial(_with_version, paths), new.shards, paths.output))
    except FileNotFoundError:
        is_whole = False
    still_ours()
    if not is_whole and not ((now := described(paths)) and now.last_run.id == new.last_run.id):
        _undo(paths, journal, old, replaced)
        return False
    if is_whole:
        storage.write(paths.description, dataclasses.replace(new, shards=shards).to_json(), durable=True)
    if journal.keep is not None:
        versions.expel(paths, journal.keep)
    storage.delete(paths.journal)
    return True


def _with_version(paths: SplitPaths, shard: File) -> File:
    return shard if shard.version else dataclasses.replace(shard, version=storage.stat(paths.file(shard.name)).version)


def _undo(paths: SplitPaths, journal: Journal, old: Description | None, replaced: Mapping[str, str]) -> None:
    listed = {each.name for each in old.files} if old else set()
    for name in {move.target for move in journal.moves} - listed:
        if storage.exists(paths.file(name)):
            storage.delete(paths.file(name))
    _delete_empty_indexes(paths)
    for name, path in replaced.items():
        with suppress(FileNotFoundError):
            storage.move(path, paths.file(name))
    if old:
        storage.delete(paths.kept_description(old.version))
    storage.delete(paths.journal)


def _delete_hidden(folder: str) -> None:
    """A file browser leaves such files in a folder of parts, which must now give way to one file."""
    for name in storage.names(folder):
        if name.startswith("."):
            (storage.delete_tree if name.endswith("/") else storage.delete)(storage.join(folder, name))


def _delete_empty_indexes(paths: SplitPaths) -> None:
    storage.delete_if_empty(paths.index)
    storage.delete_if_empty(paths.dropped_index)


def described(paths: SplitPaths) -> Description | None:
    try:
        return find_description(paths)
    except NotADescription:
        return None


def published(paths: SplitPaths) -> Description | None:
    """Return the description of the split that a build can take records from."""
    return None if storage.exists(paths.journal) else described(paths)


def last_described(paths: SplitPaths) -> Description | None:
    """Return the latest description, even if it is that of a swap which is not finished."""
    journal = read_journal(paths)
    return journal.description if journal else described(paths)


def begun_by(paths: SplitPaths, run_id: str) -> bool:
    """Tell whether a build has come as far as its swap. Its earlier steps then have nothing left to do."""
    description = last_described(paths)
    return description is not None and description.last_run.id == run_id


def shard_files(paths: SplitPaths) -> list[str]:
    """Return the names that `SPLIT-*-of-*` would find, whoever wrote the files."""
    return [name for name in storage.names(paths.output) if paths.is_shard_name(name)]


def index_files(paths: SplitPaths, index: str) -> list[str]:
    """Return the names of the file or the parts that there are of `paths.index` or `paths.dropped_index`."""
    found = [index] * storage.exists(index) + [storage.join(index, name) for name in storage.names(index)]
    return list(filter(paths.is_own, map(paths.relative, found)))


def stale_files(paths: SplitPaths, old: Description | None, new: Description) -> list[str]:
    there = [*shard_files(paths), *index_files(paths, paths.index), *index_files(paths, paths.dropped_index)]
    there += [each.name for each in old.lists] if old else []
    return sorted(set(there) - {each.name for each in new.files})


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
        if index_files(paths, paths.index):
            foreign.append(paths.index)
        if storage.exists(paths.failures) and storage.read(paths.failures, 0, len(failures.HEADER)) != failures.HEADER:
            foreign.append(paths.failures)
    if storage.exists(paths.dropped) and not index_files(paths, paths.dropped_index) and not journal:
        foreign += [] if description and description.num_dropped else [paths.dropped]
    return [paths.file(name) for name in shard_files(paths) if name not in ours] + foreign


def refuse_folders_in_the_way(paths: SplitPaths) -> None:
    output, meta = paths.output, storage.parent(paths.description)
    found = [paths.file(name) for name in storage.names(output) if name[-1] == "/" and paths.is_shard_name(name[:-1])]
    folders = {storage.join(meta, name) for name in storage.names(meta)}
    found += folders & {f"{path}/" for path in (paths.description, paths.failures, paths.dropped, paths.journal)}
    if found:
        raise UsageError(f"{found[0]} is a folder, where clipshard must write a file. Move it away.")
    for index in (path for path in (paths.index, paths.dropped_index) if f"{path}/" in folders):
        for name in storage.names(index):
            if not name.startswith(".") and not paths.is_own(paths.relative(storage.join(index, name))):
                raise UsageError(f"{index}/ is a folder that clipshard must replace, and has {name}. Move it away.")


def finish_interrupted(paths: SplitPaths) -> None:
    if (journal := read_journal(paths)) and not finish(paths, journal):
        log.warning("The new files of an interrupted swap are lost, so the split is as it was before.")
