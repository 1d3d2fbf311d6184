"""What planning leaves to be decoded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.links.address import is_link
from clipshard.media.sampling import Span
from clipshard.records.rows import Row
from clipshard.steps.plan.clip import Clip, clip_id, failure_of

_GONE = {Reason.MISSING, Reason.UNREADABLE, Reason.DOWNLOAD_FAILED}
_NOT_THE_LINKED_FILE = {Reason.NOT_VIDEO, Reason.TRUNCATED}
"""A server may send a maintenance page or half a file, and give no sign of it in the link's version."""


def _failed_version(row: Row, version: str | None, error: VideoError) -> str | None:
    """Return the version of the file that failed, or None if that file was not had."""
    is_other = error.reason in _GONE or (error.reason in _NOT_THE_LINKED_FILE and is_link(row.location))
    return None if is_other else version


@dataclass(frozen=True, slots=True)
class ClipRequest:
    row: Row
    start_us: int
    end_us: int | None
    segment: int = 0
    segments: int = 0
    published: Clip | None = None
    """Its current record, if it is decoded only for a new feature. The other features are taken from there."""

    @property
    def id(self) -> str:
        return clip_id(self.row, self.segment, self.segments)

    @property
    def span(self) -> Span:
        return Span.of(self.start_us, self.end_us)

    def failure(self, error: VideoError, version: str) -> Failure:
        return failure_of(self.row, self.segment, self.segments, error, _failed_version(self.row, version, error))


@dataclass(frozen=True, slots=True)
class Batch:
    """Clips of one video that are decoded together."""

    location: str = field(repr=False)
    version: str
    requests: tuple[ClipRequest, ...]


@dataclass(frozen=True, slots=True)
class RowRequest:
    """What is left to do for a row that is not yet cut into clips."""

    row: Row
    segments: int = 0
    done: frozenset[int] = frozenset()
    """If some of the row's clips are published and current: how many it has, and which those are."""
    published: Mapping[int, Clip] = field(default_factory=dict)
    """By segment, for their ClipRequests."""
    fallback: tuple[Clip, ...] = ()
    """The row's published records, if they are out of date. They are kept if the video now fails."""

    def failures(self, error: VideoError, version: str | None) -> Iterator[Failure]:
        for segment in range(self.segments or 1):
            if segment not in self.done:
                yield failure_of(self.row, segment, self.segments, error, _failed_version(self.row, version, error))


@dataclass(frozen=True, slots=True)
class VideoRequest:
    """A video whose rows are cut into clips on the machine that decodes them all."""

    location: str = field(repr=False)
    version: str
    rows: tuple[RowRequest, ...]
