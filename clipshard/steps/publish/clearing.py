"""Clears the work folder once its build has published. By then nothing may fail the job."""

from collections.abc import Iterator
from contextlib import contextmanager

from clipshard import storage
from clipshard.dataset.claim import read_claim
from clipshard.dataset.saved_frame import delete_if_saved_frame
from clipshard.errors import StorageError, log
from clipshard.manifest.files import given_paths
from clipshard.steps.plan.job import Job

AT_ONCE = 4
"""How many folders are cleared at once, however many workers there are. Each keeps to a bucket's pace."""


@contextmanager
def _only_warning(job: Job) -> Iterator[None]:
    try:
        yield
    except (StorageError, OSError) as error:
        log.warning("The split is published, but %s is not cleared. You can delete it. %s", job.paths.work, error)


def _may_clear(job: Job) -> bool:
    claim = read_claim(job.paths)
    return claim is not None and claim.run_id == job.run_id


def folder_lists(job: Job) -> list[list[str]]:
    """Return the folders of staged clips, in at most `AT_ONCE` lists that can be cleared side by side."""
    folders = []
    with _only_warning(job):
        folders = [storage.join(job.paths.media, name) for name in storage.names(job.paths.media) if name.endswith("/")]
    return [folders[first::AT_ONCE] for first in range(min(AT_ONCE, len(folders)))]


def clear_folders(job: Job, folders: list[str]) -> None:
    with _only_warning(job):
        for folder in folders:
            if _may_clear(job):
                storage.delete_tree(folder.rstrip("/"))


def clear_manifest(job: Job) -> None:
    """Remove the job's manifest if that is a saved DataFrame. No launcher may be left to do so."""
    try:
        delete_if_saved_frame(given_paths(job.settings.csv_path)[0], job.paths.output)
    except (StorageError, OSError) as error:
        log.warning("%s holds the DataFrame's links, and is not cleared. Delete it. %s", job.settings.csv_path, error)


def clear_rest(job: Job) -> None:
    paths = job.paths
    clear_manifest(job)
    with _only_warning(job), storage.lock(paths.output, wait=True):
        if _may_clear(job):
            storage.delete_tree(paths.media)
            storage.delete_tree(paths.runs)
            for path in (paths.unpublished_failures, paths.recheck, paths.claim):
                storage.delete_partials(path)
                storage.delete(path)
            storage.delete_if_empty(paths.work)
            storage.delete_if_empty(storage.parent(paths.work))
