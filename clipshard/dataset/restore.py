"""Publishes a kept version of a split again."""

import dataclasses
import uuid

from clipshard import storage
from clipshard.dataset import swap, versions
from clipshard.dataset.claim import Claim, holding, own_claim, read_claim, write_claim
from clipshard.dataset.description import (
    FORMAT_VERSION,
    Description,
    File,
    file_checksum,
    now,
    other_descriptions,
    read_description,
)
from clipshard.dataset.labels import clash
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, UsageError
from clipshard.storage.threads import parallel_map
from clipshard.text import some

_RUN = "restore-"


def restore(paths: SplitPaths, number: int | None) -> Description:
    """Return the description that is then published. The version that it replaces is kept, and so are all others."""
    if swap.last_described(paths) is None:
        read_description(paths)  # It says what the folder has instead.
    with holding(paths) as unlock:
        claim = read_claim(paths)
        swap.finish_interrupted(paths)
        current = read_description(paths)
        # The claim is the last thing that a restore removes. Until then, the same command only finishes it.
        is_done = claim and claim.run_id == current.last_run.id and claim.run_id.startswith(_RUN)
        if not (is_done and number in (None, current.restored_from)):
            current = _swap(paths, current, _chosen(paths, number))
        unlock()
        versions.sweep(paths, current)
        storage.delete(paths.claim)
    return current


def _chosen(paths: SplitPaths, number: int | None) -> Description:
    numbers = versions.kept_numbers(paths)
    if number is None and not numbers:
        raise UsageError(f"The split {paths.split!r} in {paths.output} keeps no earlier version.")
    kept = versions.kept_version(paths, number := numbers[-1] if number is None else number)
    if kept is None:
        raise UsageError(str(versions.not_kept(paths, number)))
    for other in () if kept.is_trial else other_descriptions(paths):
        if problem := clash(kept.labels, other.labels):
            raise UsageError(f"The label numbers of version {number} clash with the split {other.split!r}: {problem}.")
    return kept


def _swap(paths: SplitPaths, current: Description, kept: Description) -> Description:
    swap.refuse_folders_in_the_way(paths)
    if foreign := swap.foreign_files(paths):
        raise UsageError(f"A restore would remove files that clipshard did not write: {some(foreign, 3)}. Move them.")
    moving = versions.own_files(paths, kept, current)
    places = {each.name: path for path, each in moving.items()}

    def fault(file: File) -> str | None:
        """A shard that is as it was published need not be read. People may edit a list, or delete it."""
        path = places.get(file.name, paths.file(file.name))
        if not storage.exists(path):
            return f"{path} is missing"
        is_sound = storage.stat(path).version in (file.version, trusted.get(file.name)) or file.checksum in (
            "",
            file_checksum(path),
        )
        return None if is_sound else f"{path} is damaged"

    trusted = {each.name: each.version for each in current.shards if each.name not in places}
    needed = [*kept.shards, *kept.index, *kept.dropped_index]
    if found := next(filter(None, parallel_map(fault, needed, paths.output)), None):
        raise DatasetError(f"Nothing was restored. Version {kept.version} is not whole: {found}.")
    run_id = _RUN + uuid.uuid4().hex
    new = dataclasses.replace(
        kept,
        shards=[dataclasses.replace(each, version="") for each in kept.shards],
        last_run=dataclasses.replace(kept.last_run, id=run_id),
        version=current.version + 1,
        published_at=now(),
        restored_from=kept.version,
        format_version=FORMAT_VERSION,
    )
    moves = [
        swap.Move(paths.relative(path), each.name, "" if each in kept.lists else each.checksum)
        for path, each in moving.items()
        if each not in kept.lists or storage.exists(path)
    ]
    write_claim(paths, Claim(run_id, kept.labels, kept.is_trial))
    swap.begin(paths, journal := swap.Journal(new, moves, swap.stale_files(paths, current, new)))
    if not swap.finish(paths, journal, lambda: own_claim(paths, run_id)):
        raise DatasetError(f"Nothing was restored. Files under {paths.versions} vanished meanwhile.")
    return new
