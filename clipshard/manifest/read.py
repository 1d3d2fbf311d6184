"""Reads a split's lists, block by block, into groups of rows. All rows of one video are in one group."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import xxhash

from clipshard.flow import GROUP_ROWS, Flow, Items, LocalFlow, Sent, by_kind, dealt, group_of, to_total, total, totals
from clipshard.manifest import blocks
from clipshard.manifest.conflicts import check_settings
from clipshard.manifest.files import ListFile, changed, list_files, shown, split_stem
from clipshard.manifest.label_map import LabelMap, read_label_map
from clipshard.manifest.merge import as_list
from clipshard.manifest.parsing import Parsed, Settled, parse, settle
from clipshard.manifest.span_values import SpanLengths
from clipshard.manifest.survey import Listing, Place, Survey, judged
from clipshard.records.rows import Row
from clipshard.settings import Settings


@dataclass(frozen=True)
class Lists:
    """A split's lists as a launcher has found them. It does not grow with their number."""

    settings: Settings
    stem: str
    versions: str
    size: int
    has_folders: bool
    """Whether their relative paths start from several folders."""
    groups: int
    span_lengths: SpanLengths | None

    @classmethod
    def of(cls, settings: Settings) -> "Lists":
        check_settings(settings)
        files = list_files(settings)
        size, has_folders = sum(file.size for file in files), any(file.folder for file in files)
        # Parquet packs a row into a few bytes.
        weight = sum(file.size * (8 if file.path.lower().endswith((".parquet", ".pq")) else 1) for file in files)
        groups = max(math.ceil(weight / blocks.BLOCK_BYTES), 1)
        stem, span_lengths = split_stem(settings.csv_path, files), blocks.span_lengths_of(files, settings)
        return cls(settings, stem, _versions(files), size, has_folders, groups, span_lengths)

    def blocks_of(self, number: int, file: ListFile) -> Iterator[blocks.Block]:
        return blocks.blocks_of(number, file, self.settings, self.span_lengths)


def _versions(files: Iterable[ListFile]) -> str:
    return xxhash.xxh3_128_hexdigest(ascii([(file.size, file.version) for file in files]).encode())


class Rows(list[Settled]):
    """Those of one group. Their numbers and positions still count from their blocks' starts."""


class Positions(list[tuple[int, int]]):
    """For some rows of a group: the place there, and the position among all that are built."""


class Read(NamedTuple):
    rows: Items
    order: Items
    listing: Any
    """The Listing, as an argument for later steps. They wait for it, so a list with a mistake goes no further."""


def read_lists(flow: Flow, lists: Any, groups: int) -> Read:
    """`lists` are Lists, or an argument that stands for them. `groups` is at least their number of groups."""
    files = flow.start("FindLists", _find, lists)["files"]
    return _read_blocks(flow, flow.step("CutLists", _cut, [files], lists)["blocks"], lists, groups)


def read_opening(lists: Lists) -> tuple[Read, bool]:
    """Read the first block that has rows. Also tell whether that is all there is."""
    files, settings, flow = list_files(lists.settings), lists.settings, LocalFlow()
    rest = (block for number, file in enumerate(files) for block in lists.blocks_of(number, file))
    first = list(islice(rest, 2))
    names = _label_map(settings).names

    def has_rows(block: blocks.Block) -> bool:
        """A bad row passes every filter."""
        return any(made.row.problem is None for some in parse(block, settings, names, Survey()) for made in some.rows)

    with_rows = (block for block in chain(first, rest) if len(first) == 1 or has_rows(block))
    if (block := next(with_rows, None)) is None:
        return read_lists(flow, lists, lists.groups), True
    chosen = flow.start("Open", lambda: iter([("blocks", block.key, (block, names))]))["blocks"]
    groups = lists.groups if len(first) == 1 else 1
    return _read_blocks(flow, chosen, dataclasses.replace(lists, groups=groups), groups), len(first) == 1


def _read_blocks(flow: Flow, cut: Items, lists: Any, groups: int) -> Read:
    parsed = flow.step("ParseBlocks", _parse, [cut], lists)
    settled = flow.step("SettleRows", _settle, [parsed["rows"]], lists)
    repeated = flow.step("CheckIds", _check_ids, [settled["ids"]], lists)
    surveys = totals(flow, "AddSurveys", [parsed, settled, repeated], groups)
    return Read(settled["rows"], settled["order"], flow.only(flow.step("CheckList", _check, surveys, lists)["listing"]))


def positions(flow: Flow, read: Read) -> Items:
    """Return the Positions, by the groups of their rows."""
    return flow.step("OrderRows", _order, [read.order], read.listing)["positions"]


def placed_rows(batches: Mapping[type, list[Any]], listing: Listing) -> Iterator[tuple[Row, dict[str, Any]]]:
    """Take a group's Rows and Positions. Yield each row that is built, with the values that it is yet to be given."""
    for place, position in sorted(batches[Positions]):
        block, _, row = batches[Rows][place]
        changes: dict[str, Any] = {"number": listing.first_numbers[block] + row.number, "position": position}
        if listing.list_columns:  # A number column that holds a list in one row holds one in all.
            changes["numbers"] = tuple((k, as_list(v) if k in listing.list_columns else v) for k, v in row.numbers)
        yield row, changes


def shuffle_key(seed: int, name: str) -> bytes:
    """Return a place in a random order that no version of Python or NumPy can change."""
    return xxhash.xxh3_128_digest(f"{seed}:{name}".encode(errors="surrogatepass"))


def _label_map(settings: Settings) -> LabelMap:
    return read_label_map(settings.label_map, settings.encoding) if settings.label_map else LabelMap({}, {}, ())


def _find(lists: Lists) -> Sent:
    if _versions(files := list_files(lists.settings)) != lists.versions:
        raise changed(shown(lists.settings.csv_path))
    return (("files", number, file) for number, file in enumerate(files))


def _cut(number: int, files: Iterable[ListFile], lists: Lists) -> Sent:
    names = _label_map(lists.settings).names
    return (("blocks", b.key, (b, names)) for file in files for b in lists.blocks_of(number, file))


def _parse(key: int, cut: Iterable[tuple[blocks.Block, dict[str, str]]], lists: Lists) -> Sent:
    ((block, names),), survey = cut, Survey()
    for origin, rows in parse(block, lists.settings, names, survey):
        pairs = ((group_of(each.row.video_path, lists.groups), each) for each in rows)
        yield from dealt("rows", pairs, partial(Parsed, origin))
    yield to_total((key >> 16) + (key >> 40), survey, lists.groups)


def _settle(group: int, batches: Iterable[Parsed], lists: Lists) -> Sent:
    settings, survey, order = lists.settings, Survey(), list[tuple[int, Any]]()
    rows = settle(batches, settings, lists.groups, survey)
    for place, (block, _, row) in enumerate(rows):
        if settings.shuffle_csv:
            key = shuffle_key(settings.seed, f"row {row.id}")
            order.append((int.from_bytes(key) * lists.groups >> 128, (key, group, place)))
        else:
            order.append((block + row.position // GROUP_ROWS, (row.position, group, place)))
    survey.ranks = Counter(stretch for stretch, _ in order)
    yield "rows", group, Rows(rows)
    yield from dealt("order", order)
    yield from dealt("ids", ((group_of(row.id, lists.groups), (block, line, row.id)) for block, line, row in rows))
    yield to_total(group, survey, lists.groups)


def _check_ids(key: int, batches: Iterable[list[tuple[int, int, str]]], lists: Lists) -> Sent:
    places: dict[str, tuple[int, int]] = {}
    for block, line, row_id in sorted(chain.from_iterable(batches)):
        if (earlier := places.setdefault(row_id, (block, line))) != (block, line):
            yield to_total(key, Survey(repeats=[(Place(block, line), Place(*earlier), row_id)]), lists.groups)
            return


def _check(_: int, surveys: Iterable[Survey], lists: Lists) -> Sent:
    yield "listing", 0, judged(total(surveys), lists.stem, lists.settings, _label_map(lists.settings))


def _order(stretch: int, batches: Iterable[list[tuple[Any, int, int]]], listing: Listing) -> Sent:
    ordered = zip(
        range(listing.first_positions[stretch], listing.num_rows), sorted(chain.from_iterable(batches)), strict=False
    )
    return dealt("positions", ((group, (place, position)) for position, (_, group, place) in ordered), Positions)


class Manifest(NamedTuple):
    rows: list[Row]
    """Those that are built, in order, with unusable ones marked by their `problem`."""
    split: str
    warnings: tuple[str, ...]
    list_columns: tuple[str, ...]


def read_manifest(settings: Settings) -> Manifest:
    """Return all rows at once, for a list that memory holds. Raise UsageError if it can't be used as a whole."""
    lists = Lists.of(settings)
    read = read_lists(flow := LocalFlow(), lists, lists.groups)
    listing, inputs = read.listing, [read.rows, positions(flow, read)]

    def finish(_: int, batches: Iterable[Any]) -> Sent:
        yield "rows", 0, [dataclasses.replace(row, **own) for row, own in placed_rows(by_kind(batches), listing)]

    rows = sorted(chain.from_iterable(flow.step("Finish", finish, inputs)["rows"]), key=lambda row: row.position)
    return Manifest(rows, listing.split, listing.warnings, listing.list_columns)
