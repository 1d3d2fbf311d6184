"""Checks a build on its launcher, before anything is written."""

import dataclasses
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.description import Description, other_descriptions
from clipshard.dataset.differences import changed_settings
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, UsageError, log
from clipshard.flow import GROUP_ROWS, LocalFlow
from clipshard.manifest import files
from clipshard.manifest.locate import choose_root
from clipshard.manifest.read import Lists, Read, read_lists, read_opening
from clipshard.manifest.survey import Listing
from clipshard.settings import SPECS, Settings, plain
from clipshard.steps.plan.claiming import split_of
from clipshard.steps.plan.indexing import Indexed, read_index
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.lapsed_verdicts import with_lapsed_verdicts
from clipshard.steps.plan.listing import fixed_labels
from clipshard.steps.plan.lost_rows import check_rows_remain
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.workspace import Workspace

LAUNCHERS_BYTES = 16 * 2**20
"""Of a larger list, the launcher of a job on a cluster reads only the first block. The job checks the rest."""


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    read: Read
    indexed: Indexed | None
    """None if only the list's first block was read."""

    @property
    def listing(self) -> Listing:
        listing: Listing = self.read.listing
        return listing

    @property
    def local_video(self) -> str | None:
        """One of the videos on this machine's disk, if there are any."""
        is_local = not storage.scheme(self.job.settings.video_root_path or "")
        return self.listing.on_disk or next(iter(self.listing.first_paths if is_local else ()), None)


def check_job(settings: Settings, run_id: str, is_local: bool = True) -> CheckedJob:
    """Raise UsageError for whatever is wrong with the call or the manifest.

    A list that would take too many records out of the published split raises BuildError.
    """
    for name in ("csv_path", "output_path"):
        if getattr(settings, name) is None:
            raise UsageError(f"--{name} is needed.")
    assert settings.csv_path
    lists = Lists.of(settings)
    read, is_whole = read_opening(lists)
    paths, earlier = _place(settings, read.listing)
    published = earlier.num_examples + earlier.num_dropped if earlier else 0
    if (groups := math.ceil(published / GROUP_ROWS)) > lists.groups:
        lists, is_whole = dataclasses.replace(lists, groups=groups), False
    root = None
    if not (is_local or lists.size <= LAUNCHERS_BYTES or settings.drop_duplicates):
        with suppress(UsageError):  # Later rows may have videos that are there.
            root = choose_root(read.listing, lists, earlier.settings["video_root_path"] if earlier else None)
    if not is_whole and root is None:
        read, is_whole = read_lists(LocalFlow(), lists, lists.groups), True
        paths, earlier = _place(settings, read.listing)
    listing = read.listing
    if not earlier and not settings.split and not settings.limit and paths.split == lists.stem:
        _check_is_not_renamed(files.given_paths(files.absolute(settings.csv_path)), paths)
    for warning in listing.warnings:
        log.warning("%s", warning)

    decided = dataclasses.replace(
        settings,
        csv_path=files.absolute(settings.csv_path),
        output_path=paths.output,
        video_root_path=root or choose_root(listing, lists, earlier.settings["video_root_path"] if earlier else None),
        list_columns=listing.list_columns,
        recheck=settings.recheck or storage.exists(paths.recheck),
    )
    recipe = with_lapsed_verdicts(Recipe.of(decided, paths), (each.row for rows in read.rows for each in rows))
    # The functions travel with the recipe, and reading a list needs none.
    for_workers = dataclasses.replace(settings, csv_path=decided.csv_path, frame_transform=None, features=())
    if settings.label_map and not is_local:  # It may be on the launcher's own disk. `claimed` makes this copy.
        copy = storage.join(paths.run(run_id), "labels" + os.path.splitext(settings.label_map)[1])
        for_workers = dataclasses.replace(for_workers, label_map=copy)
    lists = dataclasses.replace(lists, settings=for_workers)
    job = Job(Workspace(recipe, paths.media, paths.shots, run_id), paths, lists, listing.num_rows, earlier is not None)
    checked = CheckedJob(job, read, checked_index(job, read) if is_whole else None)
    _warn(job, earlier)
    fixed_labels(listing.label_names, settings)
    return checked


def checked_index(job: Job, read: Read) -> Indexed:
    """Read the published index on this machine, and hold the list against it."""
    indexed = read_index(flow := LocalFlow(), job.paths, job.lists.groups, job.settings.recheck)
    if indexed.earlier:
        check_rows_remain(flow, job, read.rows, indexed)
    return indexed


def up_to_date(checked: CheckedJob) -> CheckedJob:
    """Call this once the split is claimed. A swap may have been finished since the job was checked."""
    if not checked.indexed or checked.indexed.earlier == swap.published(checked.job.paths):
        return checked
    return dataclasses.replace(checked, indexed=checked_index(checked.job, checked.read))


def _place(settings: Settings, listing: Listing) -> tuple[SplitPaths, Description | None]:
    """Return where the split goes, and what is published there."""
    output = storage.absolute(settings.output_path or "")
    paths = SplitPaths(output, split_of(listing, settings))
    try:
        if not storage.scheme(output) and storage.exists(output.rstrip("/")):
            raise UsageError(f"output_path {settings.output_path} is a file, and must be a folder.")
        swap.refuse_folders_in_the_way(paths)
        earlier = swap.last_described(paths)
    except (DatasetError, PermissionError) as error:
        raise UsageError(str(error)) from None
    if earlier and settings.limit and not earlier.is_trial:
        raise UsageError(f"{paths.split!r} is a real split, and a trial set would replace it. Pass another --split.")
    return paths, earlier


def _check_is_not_renamed(given: Sequence[str], paths: SplitPaths) -> None:
    """Further lists may change what the lists' names have in common, and the split's readers would never see them."""
    with suppress(DatasetError):  # Numbering the labels reports it.
        for other in other_descriptions(paths) if len(given) > 1 else ():
            if (its := set(files.given_paths(other.settings["csv_path"]))) and its < set(given):
                raise UsageError(
                    f"The split {other.split!r} was built from some of these lists. Pass --split {other.split} to add "
                    f"the others to it, or --split {paths.split} to build a new one."
                )


def _warn(job: Job, earlier: Description | None) -> None:
    recipe, settings = job.workspace.recipe, job.settings
    if earlier and earlier.media_fingerprint != recipe.media_fingerprint:
        now = {name: plain(getattr(settings, name)) for name in SPECS}
        if changed := changed_settings(now, earlier.settings):
            log.warning(
                "Settings differ from the published split's, so it is decoded afresh: %s.", ", ".join(changed.values())
            )
    if settings.drop_duplicates and not storage.exists(job.paths.duplicates):
        log.warning("drop_duplicates drops nothing until `clipshard duplicates` has written %s.", job.paths.duplicates)
