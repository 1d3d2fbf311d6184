"""Decides that a build must not publish, and says why."""

from collections import Counter
from collections.abc import Sequence

from clipshard import storage
from clipshard.dataset.failures import Failure, to_csv
from clipshard.errors import BuildError
from clipshard.steps.plan.job import Job
from clipshard.steps.publish.accounting import Account
from clipshard.steps.publish.clearing import clear_manifest
from clipshard.text import counted, some

_FEW_ROWS = 16
"""With no more than this many to go, a build that can't publish still ends, so that all its failures are listed."""


def reason_to_refuse(job: Job, account: Account, records: float, dropped: int, failed_rows: float) -> str | None:
    """The counts are those of a build that has run, or of an estimate."""
    settings = job.settings
    if account.lost and not settings.overwrite:
        what = (
            "The split's index can't be read, and it may have held records of videos that fail or are gone"
            if account.is_guess
            else "Published records would be lost. They can't be kept, and can't be made again from changed videos "
            "that fail, or from videos that are gone"
        )
        return f"{what}: {some(list(account.lost))}. Put them back, take their rows out, or pass --overwrite."
    if (parts := account.lost_parts) and not settings.overwrite:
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
    rate, leaving = settings.max_removed_rate, account.removed + account.dropped
    if rate is not None and leaving > rate * account.published:
        causes = f"Rules drop {account.dropped:,} of them. Check those" if account.dropped else "Check the manifest"
        return (
            f"This build would remove {leaving:,} of the {counted(account.published, 'published record')}, and "
            f"max_removed_rate is {float(rate):g}. {causes}, or raise it."
        )
    return None


def _is_too_many(failed_rows: float, job: Job) -> bool:
    return failed_rows - 1e-9 > job.settings.max_failure_rate * job.num_rows


def _shown(job: Job) -> str:
    return f"{float(job.settings.max_failure_rate):g}"


def refusal(job: Job, why: str, failures: Sequence[Failure]) -> BuildError:
    """Write the failures down, remove the new shards, and return the error. Staged clips stay for the next run."""
    paths = job.paths
    is_first = not storage.exists(paths.description) and not storage.exists(paths.journal)
    path = paths.failures if is_first else paths.unpublished_failures
    storage.write(path, to_csv(failures))
    storage.delete_tree(paths.run(job.run_id))
    clear_manifest(job)
    lines = [f"Nothing was published. {why}"]
    for reason, count in Counter(failure.reason for failure in failures).most_common():
        first = min((failure for failure in failures if failure.reason == reason), key=lambda failure: failure.row)
        lines.append(f"  {counted(count, 'failure')} as {reason}, such as {first.video_path}: {first.detail}")
    return BuildError("\n".join([*lines, f"All failures are in {path}"] if failures else lines))


class EarlyStop:
    """Follows one bundle's outcomes, and stops the build once they alone put `max_failure_rate` out of reach."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._failures: list[Failure] = []
        self._failed = self._done = 0.0

    def add(self, rows: float, failure: Failure | None) -> None:
        job = self._job
        self._done += rows
        if failure is None:
            return
        self._failures.append(failure)
        self._failed += rows
        if _is_too_many(self._failed, job) and job.num_rows - self._done > _FEW_ROWS:
            why = (
                f"{self._failed / job.num_rows:.0%} of the rows failed, and max_failure_rate is {_shown(job)}, "
                f"so the build stopped after {round(self._done):,} of {job.num_rows:,}. Finished clips are kept."
            )
            raise refusal(job, why, self._failures)
