"""Decides from a build's totals that it may publish, and how its records are laid out. No shard is written before."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from clipshard.dataset.claim import own_claim
from clipshard.dataset.description import Description, File
from clipshard.dataset.failures import HEADER
from clipshard.flow import Sent
from clipshard.manifest.survey import Listing
from clipshard.records.annotations.fields import declared_fields
from clipshard.records.fields import Field
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish.placing import Placement
from clipshard.steps.publish.refusal import Losses, reason_to_refuse, refusal
from clipshard.steps.publish.staged_files import Lines, joined


@dataclass(frozen=True)
class Plan:
    placement: Placement
    fields: list[Field]
    tally: Tally
    failures: list[Lines]

    @property
    def scores(self) -> list[str]:
        return [field.name for field in self.fields if field.is_score]


def judge(
    _: int, given: Iterable[Tally | Lines | File], job: Job, listing: Listing, earlier: Description | None
) -> Sent:
    """The files among `given` are parts of the published index that can't be read."""
    job, tally, failures, is_guess = dataclasses.replace(job, num_rows=listing.num_rows), Tally(), [], False
    for each in given:
        if isinstance(each, Tally):
            tally.add(each)
        elif isinstance(each, Lines):
            failures.append(each)
        else:
            is_guess = True
    own_claim(job.paths, job.run_id)
    records, dropped = tally.counts["records"], tally.dropped.total()
    losses = _losses(tally, earlier, is_guess)
    if why := reason_to_refuse(job, losses, records, dropped, tally.failed_rows):
        raise refusal(job, why, tally, joined(HEADER, failures))

    derived = (
        tally.fields | {each for each in earlier.fields if each.part}
        if earlier and tally.counts["unchanged"]
        else tally.fields
    )
    fields = [*declared_fields(job.settings), *sorted(derived, key=lambda field: (field.part, field.name))]
    placement = Placement.of(tally, job.settings, job.num_rows, earlier)
    tally.counts["removed"] = losses.removed
    yield (
        "plan",
        0,
        Plan(placement, fields, dataclasses.replace(tally, staying=Counter(), arriving=Counter()), failures),
    )
    # A shard that gets no record is still written, so that the names run from first to last.
    yield from (("shards", number, []) for number in range(placement.count))


def _losses(tally: Tally, earlier: Description | None, is_guess: bool) -> Losses:
    counts, published = tally.counts, earlier.num_examples if earlier else 0
    parts = {kind[1:]: videos for kind, videos in sorted(tally.videos.items()) if kind[0] == " "}
    losses = Losses(
        published, counts["removed"], counts["by_rule"], tally.videos.get("lost", []), counts["lost"], parts
    )
    if not (is_guess and earlier):
        return losses
    # With no index, any failure may have had a record, unless there are just the records and failures of before.
    clips = counts["records"] + tally.dropped.total()
    is_as_before = clips >= published and tally.failures.total() <= earlier.num_failed
    lost = losses.lost if is_as_before else tally.videos.get("failed", losses.lost)
    return dataclasses.replace(losses, removed=max(published - clips, losses.removed), lost=lost, is_guess=True)
