"""What the blocks of a list show, added up, and the verdict on the list as a whole."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from clipshard.errors import UsageError
from clipshard.manifest.files import shown
from clipshard.manifest.label_map import LabelMap
from clipshard.manifest.paths import quoted, some_cells
from clipshard.manifest.splits import SplitColumns, some_of
from clipshard.manifest.table import Origin, Warnings
from clipshard.manifest.warnings import check_for_frame_numbers, check_labels
from clipshard.settings import Settings

FIRST_ROWS = 20


class Place(NamedTuple):
    block: int
    line: int


@dataclass
class Survey:
    origins: dict[int, Origin] = field(default_factory=dict)
    records: Counter[int] = field(default_factory=Counter)
    """These two are by block."""
    ranks: Counter[int] = field(default_factory=Counter)
    """How many rows there are in each stretch of the order in which they are built."""
    counts: Counter[str] = field(default_factory=Counter)
    times: Counter[str] = field(default_factory=Counter)
    names: dict[str, set[str]] = field(default_factory=partial(defaultdict, set))
    """Of columns, by what is true of them, and of decimal marks."""
    filters: dict[str, Sequence[str]] = field(default_factory=dict)
    passed_over: dict[str, set[str]] = field(default_factory=dict)
    splits: SplitColumns = field(default_factory=SplitColumns)
    warnings: Warnings = field(default_factory=Warnings)
    least_frame: float = math.inf
    labels: dict[str, str] = field(default_factory=dict)
    """Each with the path of one of its videos."""
    repeats: list[tuple[Place, Place, str]] = field(default_factory=list)
    """The first row whose id an earlier one has, that earlier one, and the id."""
    firsts: list[tuple[Place, str]] = field(default_factory=list)
    spread: set[str] = field(default_factory=set)
    """These two have relative paths: those of the first rows, and some from all over."""
    on_disk: set[str] = field(default_factory=set)
    """One of the paths that begin with a slash."""

    def add(self, other: "Survey") -> None:
        for name in ("origins", "records", "ranks", "counts", "times", "filters", "spread"):
            getattr(self, name).update(getattr(other, name))
        for kind, names in other.names.items():
            self.names[kind] |= names
        for column, cells in other.passed_over.items():
            self.passed_over[column] = some_of(self.passed_over.get(column, set()) | cells)
        self.splits.add(other.splits)
        self.warnings.add(other.warnings)
        self.least_frame = min(self.least_frame, other.least_frame)
        self.labels.update({label: min(path, self.labels.get(label, path)) for label, path in other.labels.items()})
        self.repeats = sorted([*self.repeats, *other.repeats])[:1]
        self.firsts = heapq.nsmallest(FIRST_ROWS, [*self.firsts, *other.firsts])
        self.on_disk = set(sorted(self.on_disk | other.on_disk)[:1])


@dataclass(frozen=True)
class Listing:
    """What is known of a list that can be built."""

    split: str
    num_rows: int
    """Those that are built, so no more than `limit`."""
    num_records: int
    warnings: tuple[str, ...]
    list_columns: tuple[str, ...]
    """The setting of that name, with the number columns that turned out to hold lists. Declared fields follow it."""
    label_names: set[str]
    """The classes of the usable rows, of their segments and of their boxes, which are all numbered together."""
    first_numbers: dict[int, int]
    first_positions: dict[int, int]
    """These two say where each block begins among the records, and each stretch of the order among the rows."""
    first_paths: list[str]
    spread_paths: list[str]
    is_mostly_relative: bool
    on_disk: str | None


def judged(survey: Survey, stem: str, settings: Settings, label_map: LabelMap) -> Listing:
    """Raise UsageError if the list can't be used as a whole."""
    origin, counts, names = Origin(shown(settings.csv_path)), survey.counts, survey.names
    origin.encoding_doubt = min(filter(None, (each.encoding_doubt for each in survey.origins.values())), default=None)
    with origin.doubting():
        _check_ids(survey)
        _check_filter(survey, origin)
        if not survey.ranks:
            advice = (
                "No row has a span to make a clip of."
                if settings.span_columns
                else "List a video on each line below the header."
            )
            raise UsageError(f"{origin.name} has no rows. {advice}")
        if (assumed := names["assumed marks"]) and (other := names["marks"] - assumed):
            raise UsageError(
                f"{origin.name}: a number such as 1{min(assumed)}234 could mean two things, since other rows have "
                f"{min(other)!r} as their decimal mark. Use one decimal mark throughout, and no thousands mark."
            )
        split = survey.splits.split(survey.filters, stem, settings, origin)
    if count := counts["backward spans"]:
        origin.warn(f"{count:,} of the spans do not end after they start, and were left out.")
    if count := counts["outside boxes"]:
        origin.warn(f"{count:,} of the boxes lie outside their clips' times, and were left out.")
    if settings.time_rate is None and not counts["clock times"]:
        check_for_frame_numbers(survey.times, names["all"], names["timed"], origin)
    if settings.first_frame is None and survey.least_frame == 1:
        origin.warn(
            "the lowest frame number is 1, which is read as a video's second frame. If the list counts from 1, "
            "pass --first_frame 1, and otherwise --first_frame 0."
        )
    check_labels(survey.labels, bool(settings.label_map), origin)
    survey.warnings.add(origin.warnings())
    lists = [name for name in settings.list_columns if name not in names["by span"]] + sorted(names["lists"])
    return Listing(
        split=split,
        num_rows=min(survey.ranks.total(), settings.limit or survey.ranks.total()),
        num_records=survey.records.total(),
        warnings=(*survey.warnings, *label_map.warnings),
        list_columns=tuple(dict.fromkeys(lists)),
        label_names=names["labels"],
        first_numbers=_firsts(survey.records),
        first_positions=_firsts(survey.ranks),
        first_paths=[path for _, path in survey.firsts],
        spread_paths=sorted(survey.spread),
        is_mostly_relative=2 * counts["relative"] > counts["usable"],
        on_disk=min(survey.on_disk, default=None),
    )


def _firsts(counts: Mapping[int, int]) -> dict[int, int]:
    return dict(zip(keys := sorted(counts), accumulate((counts[key] for key in keys), initial=0), strict=False))


def _check_ids(survey: Survey) -> None:
    for later, earlier, row_id in survey.repeats:
        origin, other = survey.origins[later.block], survey.origins[earlier.block]
        where = f"{other.unit} {other.offset + earlier.line}" + (
            f" of {other.name}" if other.name != origin.name else ""
        )
        raise origin.refusal(
            later.line,
            f"the id {quoted(row_id)} is on {where} too. Make the ids differ, pass "
            "--id_column none to have them made, or pass --merge_rows if the rows describe one clip.",
        )


def _check_filter(survey: Survey, origin: Origin) -> None:
    found = [f"{column!r} holds {some_cells(sorted(cells))}" for column, cells in survey.passed_over.items() if cells]
    if found and not survey.counts["passing"]:
        raise UsageError(f"{origin.name}: no row passes --row_filter. The column {' and '.join(found)}.")
    for column, cells in survey.passed_over.items():
        wanted = {value.casefold() for value in survey.filters[column]}
        if near := {cell for cell in cells if cell.casefold().removesuffix(".0") in wanted}:
            origin.warn(f"--row_filter compares exactly, so it left out the rows with {some_cells(sorted(near))}.")
