"""Writes a build's description from what its shards report."""

import dataclasses
from collections import Counter
from typing import Any

import xxhash

from clipshard.dataset.description import Description, File, LastRun, now
from clipshard.dataset.differences import changed_settings
from clipshard.dataset.index import widest
from clipshard.dataset.labels import num_classes
from clipshard.dataset.versions import kept_numbers
from clipshard.flow import total
from clipshard.links.address import is_link
from clipshard.links.conceal import conceal_address, conceal_all
from clipshard.settings import SPECS, Settings, plain
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish.sharding import NewPart
from clipshard.steps.publish.verdict import Plan


def describe(
    job: Job,
    earlier: Description | None,
    plan: Plan,
    labels: dict[str, int],
    shards: list[File],
    parts: list[NewPart],
    dropped_index: list[File],
    lists: list[File],
) -> Description:
    tally = total([Tally(), plan.tally, *(part.tally for part in parts)])
    counts, settings = tally.counts, _recorded(dataclasses.replace(job.settings, num_shards=len(shards)))
    by_name = sorted(job.workspace.recipe.features, key=lambda feature: feature.name)
    ids = sorted(item for part in parts for item in part.ids_checksums.items())
    new = Description(
        split=job.paths.split,
        num_examples=counts["records"],
        num_failed=tally.failures.total(),
        num_dropped=tally.dropped.total(),
        num_classes=num_classes(labels),
        num_clamped=counts["clamped"],
        num_silent=counts["silent"],
        labels=labels,
        failures=_sorted(tally.failures),
        dropped=_sorted(tally.dropped),
        notes=_sorted(tally.notes),
        fields=plan.fields,
        settings=settings,
        media_fingerprint=job.workspace.recipe.media_fingerprint,
        last_run=LastRun(
            id=job.run_id,
            decoded=counts["decoded"] + counts["decoded and dropped"],
            reused=counts["records"] - counts["decoded"],
            vanished=counts["vanished"],
            vanished_paths=tally.videos.get("vanished", []),
            removed=counts["removed"],
            computed={feature.name: tally.computed[feature.name] for feature in by_name},
            changed_settings=list(changed_settings(earlier.settings, settings)) if earlier else [],
        ),
        shards=shards,
        index=[part.file for part in parts],
        dropped_index=dropped_index,
        lists=lists,
        version=max([earlier.version if earlier else 0, *kept_numbers(job.paths)]) + 1,
        published_at=now(),
        ids_checksum=xxhash.xxh3_64_hexdigest(ascii(ids).encode()),
        ranges=widest(part.ranges for part in parts),
    )
    # Then it is no new version, and expels none. Further labels may be no more than those of another split.
    if earlier and new.has_records_of(earlier) and earlier.labels.items() <= labels.items():
        return dataclasses.replace(
            new, version=earlier.version, published_at=earlier.published_at, restored_from=earlier.restored_from
        )
    return new


def _recorded(settings: Settings) -> dict[str, Any]:
    values = {name: plain(getattr(settings, name)) for name in SPECS}
    return {
        name: conceal_address(value) if isinstance(value, str) and is_link(value) else conceal_all(value)
        for name, value in values.items()
    }


def _sorted(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items()))
