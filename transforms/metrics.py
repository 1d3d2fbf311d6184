"""The metrics that a job reports, which docs/deployment.md lists."""

from functools import cache
from typing import Any

from apache_beam.metrics import Metrics


@cache
def counter(name: str) -> Any:
    return Metrics.counter("clipshard", name)


@cache
def distribution(name: str) -> Any:
    return Metrics.distribution("clipshard", name)
