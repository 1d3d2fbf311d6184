"""Reads the published index, part by part, into the groups that the rows of its videos are in."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.description import Description, File, file_checksum
from clipshard.dataset.entries import Line, getter, to_lines
from clipshard.dataset.index import Index, IndexPart
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError, log
from clipshard.flow import Flow, Items, Sent, dealt, group_of
from clipshard.records import tfrecord
from clipshard.storage.threads import parallel_map

_source, _shard, _place = getter("source"), getter("shard"), getter("id", "shard", "offset", "length", "checksum")


class Sound(list[Line]):
    """Entries of dropped clips, and of records whose shard is as it was published."""


class Unchecked(list[Line]):
    """Those whose records must be read before they are relied on."""


class Gone(list[Line]):
    """Those whose shard is missing."""


class Indexed(NamedTuple):
    lines: Items
    unreadable: Items
    """A line for each part of the index that can't be read."""
    earlier: Any
    """The description, or None, as an argument for later steps."""


def read_index(flow: Flow, paths: SplitPaths, groups: int, recheck: bool) -> Indexed:
    found = flow.start("FindIndex", _find, paths)
    earlier = flow.only(found["earlier"])
    read = flow.step("ReadIndex", _read, [found["parts"]], earlier, paths, groups, recheck)
    return Indexed(read["lines"], read["unreadable"], earlier)


def _find(paths: SplitPaths) -> Sent:
    yield "earlier", 0, (earlier := swap.published(paths))
    for number, part in enumerate([*earlier.index, *earlier.dropped_index] if earlier else ()):
        yield "parts", number, part


def _read(
    number: int, parts: Iterable[File], earlier: Description, paths: SplitPaths, groups: int, recheck: bool
) -> Sent:
    @cache
    def kind_of(shard: int) -> type[list[Line]]:
        if shard < 0:
            return Sound
        path = paths.file(earlier.shards[shard].name)
        try:
            version = storage.stat(path).version
        except FileNotFoundError:
            log.warning("%s is missing, so its clips are decoded again.", path)
            return Gone
        # A copy has another version. One long read then spares a request for each record.
        is_trusted = version == earlier.shards[shard].version and not recheck
        return Sound if is_trusted or file_checksum(path) == earlier.shards[shard].checksum else Unchecked

    (part,) = parts
    try:
        for table in Index([part], (), lambda _: IndexPart.published(paths, part)).tables():
            lines = to_lines(table)
            for kind in set(parallel_map(kind_of, set(map(_shard, lines)), paths.output)):
                own = (line for line in lines if kind_of(_shard(line)) is kind)
                yield from dealt("lines", ((group_of(_source(line), groups), line) for line in own), kind)
    except DatasetError as error:
        log.warning("%s Its clips are decoded again.", error)
        if number < len(earlier.index):
            yield "unreadable", 0, part


def usable_lines(
    batches: Mapping[type, list[Any]], earlier: Description, paths: SplitPaths
) -> tuple[list[Line], list[Line]]:
    """Return those of a group's entries whose records are intact, and the others."""

    def is_whole(line: Line) -> bool:
        record_id, shard, offset, length, checksum = _place(line)
        try:
            tfrecord.unframe(
                storage.read(path := paths.file(earlier.shards[shard].name), offset, length), path, checksum
            )
        except (DatasetError, FileNotFoundError):
            log.warning(
                "%s: the record %r is damaged, so its clip is decoded again.", earlier.shards[shard].name, record_id
            )
            return False
        return True

    usable, others = batches[Sound], batches[Gone]
    for line, whole in zip(batches[Unchecked], parallel_map(is_whole, batches[Unchecked], paths.output), strict=True):
        (usable if whole else others).append(line)
    return usable, others
