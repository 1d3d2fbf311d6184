"""Decides that a build must not publish, and says why."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from clipshard import storage
from clipshard.dataset.failures import HEADER, Failure, failure_lines
from clipshard.errors import BuildError
from clipshard.flow import GROUP_ROWS
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish.clearing import clear_manifest
from clipshard.storage.spill import Spill
from clipshard.text import counted, some

_FEW_ROWS = 16
"""With no more than this many to go, a build that can't publish still ends, so that all its failures are listed."""


@dataclass(frozen=True)
class Losses:
    """What a build would take out of the published split."""

    published: int
    removed: int = 0
    dropped: int = 0
    """The records that a rule takes out."""
    lost: Sequence[str] = ()
    """Some of the videos of listed rows whose records would go, and can't be made again."""
    num_lost: int = 0
    lost_parts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each part that kept records would give up for good, the first few of its videos."""
    is_guess: bool = False
    """The published index can't be read, so `lost` has videos that may have had records."""


def reason_to_refuse(job: Job, losses: Losses, records: float, dropped: int, failed_rows: float) -> str | None:
    """The counts are those of a build that has run, or of an estimate."""
    settings = job.settings
    if losses.lost and not settings.overwrite:
        what = (
            "The split's index can't be read, and it may have held records of videos that fail or are gone"
            if losses.is_guess
            else "Published records would be lost. They can't be kept, and can't be made again from changed videos "
            "that fail, or from videos that are gone"
        )
        named = some(list(losses.lost), 5, losses.num_lost)
        return f"{what}: {named}. Put them back, take their rows out, or pass --overwrite."
    if (parts := losses.lost_parts) and not settings.overwrite:
        videos = list(next(iter(parts.values())))
        return (
            f"Published records hold the only copy of {some(list(parts))}, which this build would not keep. "
            f"It can't be made again from videos that are gone or fail, such as {some(videos, 3)}. "
            "Keep it in the settings, put the videos back, or pass --overwrite."
        )
    if not records:
        return f"Rules dropped {counted(dropped, 'clip')}, and none is left." if dropped else "No row gave a record."
    if _is_too_many(failed_rows, job):
        return f"{failed_rows / job.num_rows:.0%} of the rows failed, and max_failure_rate is {_shown(job)}."
    rate, leaving = settings.max_removed_rate, losses.removed + losses.dropped
    if rate is not None and leaving > rate * losses.published:
        causes = f"Rules drop {losses.dropped:,} of them. Check those" if losses.dropped else "Check the manifest"
        return (
            f"This build would remove {leaving:,} of the {counted(losses.published, 'published record')}, and "
            f"max_removed_rate is {float(rate):g}. {causes}, or raise it."
        )
    return None


def _is_too_many(failed_rows: float, job: Job) -> bool:
    return failed_rows - 1e-9 > job.settings.max_failure_rate * job.num_rows


def _shown(job: Job) -> str:
    return f"{float(job.settings.max_failure_rate):g}"


def refusal(job: Job, why: str, tally: Tally, failures: Iterable[bytes]) -> BuildError:
    """Write the list of failures, and return the error. Staged clips stay for the next run."""
    paths = job.paths
    is_first = not storage.exists(paths.description) and not storage.exists(paths.journal)
    storage.write_all(path := paths.failures if is_first else paths.unpublished_failures, failures)
    clear_manifest(job)
    lines = [f"Nothing was published. {why}"]
    for reason, count in sorted(tally.failures.items(), key=lambda item: (-item[1], item[0])):
        first = tally.first_failures[reason]
        lines.append(f"  {counted(count, 'failure')} as {reason}, such as {first.video_path}: {first.detail}")
    return BuildError("\n".join([*lines, f"All failures are in {path}"] if tally.failures else lines))


class EarlyStop:
    """Follows one bundle's outcomes, and stops the build once they alone put `max_failure_rate` out of reach."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._failures, self._tally, self._done = Spill(), Tally(), float(job.rows_unchanged)

    def add(self, rows: float, failure: Failure | None) -> None:
        job = self._job
        self._done += rows
        if failure is None:
            return
        self._failures.add(failure.row // GROUP_ROWS, failure)
        self._tally.fail(failure)
        if _is_too_many(failed := self._tally.failed_rows, job) and job.num_rows - self._done > _FEW_ROWS:
            why = (
                f"{failed / job.num_rows:.0%} of the rows failed, and max_failure_rate is {_shown(job)}, "
                f"so the build stopped after {round(self._done):,} of {job.num_rows:,}. Finished clips are kept."
            )
            lines = (failure_lines(self._failures.values(key)) for key in sorted(self._failures.keys()))
            raise refusal(job, why, self._tally, chain([HEADER], lines))
