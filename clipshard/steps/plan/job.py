"""Checks a build before any decoding, and claims its split."""

import dataclasses
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.claim import Claim, own_claim, rival_claims, write_claim
from clipshard.dataset.description import other_descriptions
from clipshard.dataset.differences import changed_settings
from clipshard.dataset.labels import clash, number_labels
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, StorageError, UsageError, log
from clipshard.manifest import read_manifest
from clipshard.manifest.locate import choose_root
from clipshard.records.rows import Row
from clipshard.settings import SPECS, Settings, plain
from clipshard.settings.run import MOST_SHARDS
from clipshard.steps.plan.blobs import DamagedRecord
from clipshard.steps.plan.lapsed_verdicts import with_lapsed_verdicts
from clipshard.steps.plan.listing import fixed_labels, label_names
from clipshard.steps.plan.lost_rows import check_rows_remain
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.watch import ProgressLog
from clipshard.steps.plan.workspace import Workspace
from clipshard.text import counted, some

_CLAIM_SECONDS = 60


@dataclass
class Job:
    """All that the graph knows of its build. It does not grow with the manifest."""

    workspace: Workspace
    paths: SplitPaths
    manifest_version: str
    num_rows: int
    progress: ProgressLog | None = None
    last_look: float = field(default_factory=time.time)
    """When it last made sure of its claim."""

    @property
    def settings(self) -> Settings:
        """With whole paths, and the root and the shard count decided."""
        return self.workspace.settings

    @property
    def run_id(self) -> str:
        return self.workspace.run_id

    def check_running(self) -> None:
        """Raise BuildError if the launcher has stopped the build, or if a later build has taken the split over."""
        if self.progress:
            self.progress.check_running()
        if time.time() - self.last_look > _CLAIM_SECONDS:
            self.last_look = time.time()
            if not swap.begun_by(self.paths, self.run_id):
                own_claim(self.paths, self.run_id)

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """If a published record turns out to be damaged, have the next build check them all, and decode that one."""
        try:
            yield
        except DamagedRecord as error:
            storage.write(self.paths.recheck, b"")
            raise StorageError(f"{error} Run the same command again, which decodes that clip afresh.") from None


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    rows: list[Row]
    label_names: set[str]
    label_map: dict[str, int] | None
    local_video: str | None
    """One of the videos on this machine's disk, if there are any."""


def check_job(settings: Settings, run_id: str) -> CheckedJob:
    """Raise UsageError for whatever is wrong with the call or the manifest. This writes nothing.

    A list that would take too many records out of the published split raises BuildError.
    """
    for name in ("csv_path", "output_path"):
        if getattr(settings, name) is None:
            raise UsageError(f"--{name} is needed.")
    assert settings.csv_path
    assert settings.output_path
    output, csv_path = storage.absolute(settings.output_path), storage.absolute(settings.csv_path)
    manifest = read_manifest(settings)
    version = storage.stat(csv_path).version
    for warning in manifest.warnings:
        log.warning("%s", warning)
    paths = SplitPaths(output, manifest.split + ("_trial" if settings.limit else ""))
    try:
        if not storage.scheme(output) and storage.exists(output.rstrip("/")):
            raise UsageError(f"output_path {settings.output_path} is a file, and must be a folder.")
        in_the_way = [paths.file(n) for n in storage.names(output) if n.endswith("/") and paths.is_shard_name(n[:-1])]
        meta = storage.parent(paths.description)
        folders = {storage.join(meta, name) for name in storage.names(meta)}
        in_the_way += folders & {f"{path}/" for path in (paths.description, paths.index, paths.failures, paths.journal)}
        if in_the_way:
            raise UsageError(f"{in_the_way[0]} is a folder, where the build must write a file. Move it away.")
        earlier = swap.last_described(paths)
    except (DatasetError, PermissionError) as error:
        raise UsageError(str(error)) from None
    if earlier and settings.limit and not earlier.is_trial:
        raise UsageError(f"{paths.split!r} is a real split, and a trial set would replace it. Pass another --split.")
    root = choose_root(manifest.rows, settings, earlier.settings["video_root_path"] if earlier else None)
    count = min(len(manifest.rows), settings.limit or math.inf)
    num_shards = settings.num_shards
    if num_shards == -1:
        num_shards = len(earlier.shards) if earlier else min(math.isqrt(int(count)), MOST_SHARDS)
    names = label_names(manifest.rows)
    on_disk = (
        row.video_path
        for row in manifest.rows
        if row.problem is None
        and not storage.scheme(row.location)
        and (row.location[0] == "/" or not storage.scheme(root))
    )
    decided = dataclasses.replace(
        settings,
        csv_path=csv_path,
        output_path=output,
        video_root_path=root,
        num_shards=num_shards,
        list_columns=manifest.list_columns,
        recheck=settings.recheck or storage.exists(paths.recheck),
    )
    recipe = with_lapsed_verdicts(Recipe.of(decided, paths), manifest.rows)
    if earlier:
        check_rows_remain(manifest.rows, decided, paths, earlier)
    if earlier and earlier.media_fingerprint != recipe.media_fingerprint:
        now = {name: plain(getattr(recipe.settings, name)) for name in SPECS}
        if changed := changed_settings(now, earlier.settings):
            log.warning(
                "Settings differ from the published split's, so it is decoded afresh: %s.", ", ".join(changed.values())
            )
    if settings.drop_duplicates and not storage.exists(paths.duplicates):
        log.warning("drop_duplicates drops nothing until `clipshard duplicates` has written %s.", paths.duplicates)
    job = Job(Workspace(recipe, paths.media, paths.shots, run_id, earlier is not None), paths, version, int(count))
    return CheckedJob(job, manifest.rows, names, fixed_labels(names, settings), next(on_disk, None))


@contextmanager
def claimed(checked: CheckedJob) -> Iterator[None]:
    """Hold the split for a build: finish any interrupted swap, and fix the label numbers."""
    job, paths = checked.job, checked.job.paths
    with ExitStack() as held:
        held.callback(storage.delete_if_empty, storage.parent(paths.work))
        with storage.lock(paths.output, wait=True):
            if not held.enter_context(storage.lock(paths.work)):
                raise UsageError(f"Another build of the split {paths.split!r} is running in {paths.output}.")
            held.callback(storage.delete_if_empty, paths.work)
            if (foreign := swap.foreign_files(paths)) and not job.settings.overwrite:
                raise UsageError(
                    f"This build would replace or remove {counted(len(foreign), 'file')} that clipshard did not "
                    f"write: {some(foreign, 3)}. Choose another output_path or split, or pass --overwrite."
                )
            journal = swap.read_journal(paths)
            if journal and not swap.finish(paths, journal):
                log.warning("An interrupted build's new files are lost, so the split is built afresh.")
            try:
                labels = _label_numbers(checked, journal)
            except DatasetError as error:
                raise UsageError(str(error)) from None
            write_claim(paths, Claim(job.run_id, labels, is_trial=bool(job.settings.limit)))
        storage.delete_tree(paths.runs)
        for path in (paths.description, paths.journal, paths.failures):
            storage.delete_partials(path)
        yield


def _label_numbers(checked: CheckedJob, journal: swap.Journal | None) -> dict[str, int]:
    settings, paths = checked.job.settings, checked.job.paths
    # Claims first: a build that ends between the two looks is then seen at least once.
    claims = [claim.labels for claim in rival_claims(paths)]
    others = other_descriptions(paths)
    if checked.label_map is not None:
        for other in others:
            if problem := clash(checked.label_map, other.labels):
                message = f"The label map and the split {other.split!r} disagree: {problem}."
                if not settings.overwrite and not settings.limit:
                    raise UsageError(f"{message} Pass --overwrite, and then rebuild that split with the map too.")
                log.warning("%s Rebuild that split with the map too.", message)
        return checked.label_map
    own = journal.description if journal else swap.published(paths)
    earlier = [own.labels] if own and not own.is_trial else []
    given: dict[str, int] = {}
    for labels in [*(other.labels for other in others), *claims, *earlier]:
        if problem := clash(labels, given):
            log.warning("Label numbers in %s disagree: %s. This split follows the others.", paths.output, problem)
        else:
            given |= labels
    labels = number_labels(checked.label_names, given)
    if given and (new := [name for name in labels if name not in given]):
        log.warning("%s added to those that %s has: %s.", counted(len(new), "new label"), paths.output, some(new))
    return labels
