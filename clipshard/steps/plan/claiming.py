"""Claims a split for a build, and fixes its label numbers."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clipshard import storage
from clipshard.dataset import swap, versions
from clipshard.dataset.claim import Claim, holding, own_claim, rival_claims, write_claim
from clipshard.dataset.description import other_descriptions, split_names
from clipshard.dataset.labels import clash, number_labels
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, UsageError, log
from clipshard.flow import Flow, Items, Sent
from clipshard.manifest.survey import Listing
from clipshard.manifest.text_file import read_bytes
from clipshard.settings import Settings
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import fixed_labels
from clipshard.text import counted, some


@contextmanager
def claimed(job: Job, listing: Listing | None) -> Iterator[None]:
    """Hold the split, and finish any interrupted swap. With no `listing`, the graph fixes the label numbers."""
    paths = job.paths
    with holding(paths) as unlock:
        if (foreign := swap.foreign_files(paths)) and not job.settings.overwrite:
            raise UsageError(
                f"This build would replace or remove {counted(len(foreign), 'file')} that clipshard did not "
                f"write: {some(foreign, 3)}. Choose another output_path or split, or pass --overwrite."
            )
        swap.finish_interrupted(paths)
        write_claim(
            paths,
            Claim(
                job.run_id,
                _label_numbers(job, listing, job.settings) if listing else None,
                is_trial=bool(job.settings.limit),
            ),
        )
        unlock()
        storage.delete_tree(paths.runs)
        if (given := job.settings.label_map) and (copy := job.lists.settings.label_map) and copy != given:
            storage.write(copy, read_bytes(given, "--label_map"))
        for path in (paths.description, paths.journal, paths.failures):
            storage.delete_partials(path)
        yield


def split_of(listing: Listing, settings: Settings) -> str:
    return listing.split + ("_trial" if settings.limit else "")


def numbered_labels(flow: Flow, job: Job, listing: Any, after: Sequence[Items]) -> Any:
    """Return the label numbers, as an argument for later steps. They wait for those, and so for `after`."""
    begin = flow.start("StartLabels", lambda: iter([("begin", 0, None)]))["begin"]
    return flow.only(flow.step("NumberLabels", _number, [begin, *after], job, listing)["labels"])


def _number(_: int, __: Iterable[None], job: Job, listing: Listing) -> Sent:
    """Also make sure of what a launcher has taken from the list's first block."""
    if split_of(listing, job.settings) != job.paths.split:
        raise UsageError(f"The list's later rows name its split {listing.split!r}, unlike its first. Pass --split.")
    if late := sorted(set(listing.list_columns) - set(job.settings.list_columns)):
        raise UsageError(f"The column {late[0]!r} holds lists, though not in the first rows. Add it to --list_columns.")
    with storage.lock(job.paths.output, wait=True):
        if (claim := own_claim(job.paths, job.run_id)).labels is None:
            for warning in listing.warnings:
                log.warning("%s", warning)
            write_claim(
                job.paths, claim := dataclasses.replace(claim, labels=_label_numbers(job, listing, job.lists.settings))
            )
    yield "labels", 0, claim.labels


def _label_numbers(job: Job, listing: Listing, settings: Settings) -> dict[str, int]:
    paths = job.paths
    # Claims first: a build that ends between the two looks is then seen at least once.
    claims = [claim.labels for claim in rival_claims(paths) if claim.labels]
    try:
        others = other_descriptions(paths)
    except DatasetError as error:
        raise UsageError(str(error)) from None
    if (label_map := fixed_labels(listing.label_names, settings)) is not None:
        for other in others:
            if problem := clash(label_map, other.labels):
                message = f"The label map and the split {other.split!r} disagree: {problem}."
                if not settings.overwrite and not settings.limit:
                    raise UsageError(f"{message} Pass --overwrite, and then rebuild that split with the map too.")
                log.warning("%s Rebuild that split with the map too.", message)
        return label_map

    own = swap.published(paths)
    earlier = [own.labels] if own and not own.is_trial else []
    given: dict[str, int] = {}
    for labels in [*(other.labels for other in others), *claims, *earlier]:
        if problem := clash(labels, given):
            log.warning("Label numbers in %s disagree: %s. This split follows the others.", paths.output, problem)
        else:
            given |= labels
    names = set(listing.label_names)
    numbers = number_labels(names, given if names <= given.keys() else _with_kept(given, paths))
    labels = {name: number for name, number in numbers.items() if name in given or name in names}
    if given and (new := [name for name in labels if name not in given]):
        log.warning("%s added to those that %s has: %s.", counted(len(new), "new label"), paths.output, some(new))
    return labels


def _with_kept(given: dict[str, int], paths: SplitPaths) -> dict[str, int]:
    """Add the numbers that only kept versions have, as after a restore. People may read those, or restore them."""
    for split in split_names(paths.output):
        for kept in reversed(versions.kept_versions(SplitPaths(paths.output, split))):
            if not kept.is_trial and not clash(kept.labels, given):
                given = given | kept.labels
    return given
