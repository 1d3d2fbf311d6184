"""The metrics that a job reports, which docs/deployment.md lists."""

from functools import cache, partial

from apache_beam.metrics import Metrics

counter = cache(partial(Metrics.counter, "clipshard"))
distribution = cache(partial(Metrics.distribution, "clipshard"))
