"""What is known of all of a source's clips before any is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.records.fields import Field
from clipshard.records.record_format import RecordFormat


@dataclass(frozen=True)
class Traits:
    name: str
    """As a sentence begins with it."""
    format: RecordFormat
    fields: Sequence[Field]
    sample_rate: int
    """0 if items get no sound."""
    audio_channels: int
    ranges: Mapping[str, Sequence[Any]]
    """Bounds on `frames`, `height`, `width`, `frame_rate` and `length_us`."""
    has_buckets: bool
    """Whether its settings give clips a few shapes on purpose."""
    is_remote: bool = False
    """Whether decoding frames may wait for a bucket."""
    decodes_at_once: bool = False
    """Whether frames can be had only while their draft is made, and not later, when their batch is."""

    def common(self, name: str) -> Any:
        """Return the value that all clips have, or None if they may differ."""
        least, most = self.ranges[name]
        return least if least == most else None
