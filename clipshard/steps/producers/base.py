"""What a producer is given, and what it gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from clipshard.errors import VideoError
from clipshard.media.sampling import Span
from clipshard.records.facts import ClipFacts
from clipshard.records.raw_media import RawFiles
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import Row
from clipshard.settings import Settings


@dataclass(frozen=True)
class Order:
    """Clips of one source."""

    location: str
    spans: Sequence[Span]
    settings: Settings
    format: RecordFormat
    raw: Callable[[], RawFiles] | None = None
    """Gives a new place for what the record leaves out, if features are to see it."""
    listed: Mapping[Span, tuple[Row, str]] = field(default_factory=dict)
    """Each clip's row and id, if `frame_transform` takes them."""


@dataclass(frozen=True)
class Product:
    facts: ClipFacts
    media: bytes | None
    """The record's last part, or None if the clip is dropped."""
    raw: RawFiles | None = None
    dropped_by: str | None = None


Products: TypeAlias = Iterator[tuple[Span, Product | VideoError]]
"""Each distinct span of the order once. A producer raises VideoError for a fault of the whole source."""
