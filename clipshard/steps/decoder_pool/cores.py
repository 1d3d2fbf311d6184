"""How many decoders the machine that runs this can feed. Ask on the worker, never at the launcher."""

import math
from pathlib import Path

from clipshard.settings import Settings

CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def decoder_count(settings: Settings) -> int:
    """Return `workers`, or else the cores that this process may use."""
    return settings.workers or min(settings.worker_count, _quota() or settings.worker_count)


def _quota() -> int | None:
    """A container sees all of its host's cores, however few it is allowed."""
    for names in _QUOTA_FILES:
        try:
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return None
