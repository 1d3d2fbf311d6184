"""Writes a build's description from what its shards report."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from clipshard.dataset.description import Description, LastRun
from clipshard.dataset.differences import changed_settings
from clipshard.dataset.failures import Failure
from clipshard.dataset.labels import num_classes
from clipshard.links.address import is_link
from clipshard.links.conceal import conceal_address, conceal_all
from clipshard.records.annotations.fields import declared_fields
from clipshard.records.fields import Field
from clipshard.settings import SPECS, Settings, plain
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.publish.sharding import NAMED_VIDEOS, NewShard, Tally


def fields_of(job: Job, shards: Sequence[NewShard]) -> list[Field]:
    derived = {field for shard in shards for field in shard.tally.fields}
    return [*declared_fields(job.settings), *sorted(derived, key=lambda field: (field.part, field.name))]


def describe(
    job: Job,
    earlier: Description | None,
    shards: Sequence[NewShard],
    *,
    failures: Sequence[Failure],
    dropped: Sequence[Clip],
    labels: dict[str, int],
    index_checksum: str,
    removed: int,
) -> Description:
    kept, rest = Tally.sum(shard.tally for shard in shards), Tally.of(dropped)
    count, fields, settings = sum(s.shard.num_examples for s in shards), fields_of(job, shards), _recorded(job.settings)
    by_name = sorted(job.workspace.recipe.features, key=lambda feature: feature.name)
    return Description(
        split=job.paths.split,
        num_examples=count,
        num_failed=len(failures),
        num_dropped=len(dropped),
        num_classes=num_classes(labels),
        num_clamped=kept.clips["clamped"],
        num_silent=kept.clips["silent"],
        labels=labels,
        failures=_sorted(Counter(failure.reason.value for failure in failures)),
        dropped=_sorted(Counter(str(clip.dropped_by) for clip in dropped)),
        notes=_sorted(kept.notes + Counter(note for note, _ in kept.video_notes)),
        fields=fields,
        settings=settings,
        media_fingerprint=job.workspace.recipe.media_fingerprint,
        index_checksum=index_checksum,
        last_run=LastRun(
            id=job.run_id,
            decoded=kept.clips["decoded"] + rest.clips["decoded"],
            reused=count - kept.clips["decoded"],
            vanished=kept.clips["vanished"],
            vanished_paths=sorted(kept.vanished_paths)[:NAMED_VIDEOS],
            removed=removed,
            computed={f.name: (kept.computed + rest.computed)[f.name] for f in by_name},
            changed_settings=list(changed_settings(earlier.settings, settings)) if earlier else [],
        ),
        shards=[shard.shard for shard in shards],
    )


def _recorded(settings: Settings) -> dict[str, Any]:
    values = {name: plain(getattr(settings, name)) for name in SPECS}
    return {
        name: conceal_address(value) if isinstance(value, str) and is_link(value) else conceal_all(value)
        for name, value in values.items()
    }


def _sorted(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items()))
