"""A build's new files, which wait in its own folder until the swap."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from clipshard import storage
from clipshard.dataset.description import Checksummed, File, file_checksum
from clipshard.steps.plan.job import Job
from clipshard.storage.threads import parallel_map

_MOST_CARRIED = 4096


@dataclass(frozen=True)
class NewFile:
    file: File
    path: str | None
    """Where it waits, or None if the published one stays."""


def new_path(job: Job, name: object) -> str:
    """Each attempt has a name of its own, so a retried or duplicated bundle disturbs no other."""
    return storage.join(job.paths.run(job.run_id), f"{name}-{uuid.uuid4().hex[:12]}")


def staged(
    job: Job, name: str, count: int, pieces: Callable[[], Iterable[bytes]], published: Iterable[File]
) -> NewFile:
    """Write a part of an index, or a list, unless the published one has the same bytes."""
    followed, target = Checksummed(), job.paths.file(name)
    for piece in pieces():
        followed.write(piece)
    file = File(name, followed.size, followed.digest.hexdigest(), count)
    if file in published and storage.exists(target) and file_checksum(target) == file.checksum:
        return NewFile(file, None)
    storage.write_all(path := new_path(job, "meta"), pieces())
    return NewFile(file, path)


@dataclass(frozen=True, order=True)
class Lines:
    """A stretch of the list of failures, or of dropped clips. A long one waits in a file."""

    key: int
    data: bytes | str

    @classmethod
    def of(cls, job: Job, key: int, data: bytes) -> "Lines":
        if len(data) <= _MOST_CARRIED:
            return cls(key, data)
        storage.write(path := new_path(job, "lines"), data)
        return cls(key, path)


def joined(header: bytes, stretches: Iterable[Lines]) -> Iterator[bytes]:
    yield header
    ordered = [each.data for each in sorted(stretches)]
    place = next((each for each in ordered if isinstance(each, str)), "")
    yield from parallel_map(lambda each: storage.read(each) if isinstance(each, str) else each, ordered, place)
