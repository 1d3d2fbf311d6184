"""A manifest's rows, and the failures that some of them become."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, make_dataclass
from operator import attrgetter

from clipshard.errors import Reason

MICROSECONDS = 1_000_000


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a manifest."""

    number: int
    """Its place among the manifest's data rows, from 0, before any filter."""
    id: str
    video_path: str
    """The path as records and messages give it: as listed, with `/`, without root or secrets."""
    location: str = field(repr=False)
    """Where to open the video. A link keeps its secrets here, so never show or store this."""
    start_us: int = 0
    end_us: int | None = None
    """None is the video's end."""
    labels: tuple[str, ...] = ()
    label_numbers: tuple[int, ...] = ()
    caption: str | None = None
    context: tuple[tuple[str, str], ...] = ()
    """Further columns to carry into the record, as (key, text)."""
    position: int = 0
    """Its place among the rows that are built, after filtering and shuffling. It picks the shard."""
    problem: str | None = None
    """Why the row can't be used. It then ends as a failure."""

    def __reduce__(self) -> tuple[Callable[..., "Row"], tuple[object, ...]]:
        # A runner pickles each row on its own, and the fields' names would be two fifths of that.
        return quick_row if type(self) is Row else type(self), _values(self)

    def placed(self, location: str, label_numbers: tuple[int, ...], position: int) -> "Row":
        """Return a copy with these fields, in a fraction of the time of `dataclasses.replace`."""
        return quick_row(
            self.number, self.id, self.video_path, location, self.start_us, self.end_us, self.labels, label_numbers,
            self.caption, self.context, position, self.problem,
        )  # fmt: skip


_NAMES = [each.name for each in fields(Row)]
_values = attrgetter(*_NAMES)
_Unfrozen = make_dataclass("_Unfrozen", _NAMES, slots=True)


def quick_row(*values: object) -> Row:
    """Return `Row(*values)`, given every field. A frozen class sets each by a call, which takes four times as long."""
    row: Row = _Unfrozen(*values)
    row.__class__ = Row
    return row


@dataclass(frozen=True)
class Failure:
    """A row, or a segment of one, that has no record."""

    row: int
    id: str
    video_path: str
    reason: Reason
    detail: str
    share: float = 1.0
    """How much of its row this is: less than 1 for a segment."""
    loses_record: bool = False
    """The published split has a record for it that can't be made again."""
