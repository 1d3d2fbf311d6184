"""Says which build may publish a split: the one that started last.

On a local disk a lock refuses a second build outright. A bucket has no lock that a dead job lets go of, so
there the later build takes the claim over, and the earlier one stops at its next look.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass

from clipshard import storage
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import BuildError, UsageError
from clipshard.storage.own_folders import WORK


@dataclass(frozen=True)
class Claim:
    run_id: str
    labels: dict[str, int] | None
    """None until the whole list has been read."""
    is_trial: bool


def write_claim(paths: SplitPaths, claim: Claim) -> None:
    storage.write(paths.claim, json.dumps(asdict(claim)).encode())


def read_claim(paths: SplitPaths) -> Claim | None:
    try:
        return Claim(**json.loads(storage.read(paths.claim)))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def own_claim(paths: SplitPaths, run_id: str) -> Claim:
    """Return this build's claim, or raise BuildError if it has lost it."""
    claim = read_claim(paths)
    if claim is None or claim.run_id != run_id:
        raise BuildError(
            f"Another build of the split {paths.split!r} has started, or {paths.work} was removed, so this one stops."
        )
    return claim


def rival_claims(paths: SplitPaths) -> list[Claim]:
    """Return the claims of the other splits' builds that may be running."""
    claims = []
    for name in storage.names(storage.join(paths.output, WORK)):
        other = SplitPaths(paths.output, name.removesuffix("/"))
        if other != paths and name.endswith("/") and (claim := read_claim(other)) and not claim.is_trial:
            with storage.lock(other.work) as free:
                if not free or storage.scheme(other.work):
                    claims.append(claim)
    return claims


@contextmanager
def holding(paths: SplitPaths) -> Iterator[Callable[[], None]]:
    """Keep other commands from the split, and from the whole folder until the yielded function is called."""
    with ExitStack() as held, ExitStack() as folder:
        held.callback(storage.delete_if_empty, storage.parent(paths.work))
        folder.enter_context(storage.lock(paths.output, wait=True))
        if not held.enter_context(storage.lock(paths.work)):
            raise UsageError(f"Another build of the split {paths.split!r} is running in {paths.output}.")
        held.callback(storage.delete_if_empty, paths.work)
        yield folder.close
