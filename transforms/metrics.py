"""The metrics that a job reports, which docs/deployment.md lists."""

from functools import cache, partial

from apache_beam.metrics import Metrics

from clipshard.steps.publish.sharding import NewShard
from clipshard.steps.publish.verdict import Plan

counter = cache(partial(Metrics.counter, "clipshard"))
distribution = cache(partial(Metrics.distribution, "clipshard"))


def observe(value: object) -> None:
    """Count what a build's plain steps report."""
    if isinstance(value, NewShard):
        counter("bytes").inc(value.file.size)
        distribution("shard_bytes").update(value.file.size)
    elif isinstance(value, Plan):
        counter("clips_unchanged").inc(value.tally.counts["unchanged"])
