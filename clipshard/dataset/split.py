"""A published split, opened for reading."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Literal, TypeVar

import xxhash

from clipshard import storage
from clipshard.dataset import swap, versions
from clipshard.dataset.description import Description, File, is_foreign, read_description, split_names
from clipshard.dataset.entries import Entry, Listed, example_length, head_hash
from clipshard.dataset.index import Index, IndexPart
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError
from clipshard.records import tfrecord
from clipshard.records.outline import parse_outlined
from clipshard.records.record_format import Contents, RecordFormat
from clipshard.storage.threads import parallel_map

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """One version of a split. Every record is checked against its index, so it never serves a mixture."""

    paths: SplitPaths
    description: Description
    _moved: set[str] = field(default_factory=set, compare=False, repr=False)
    """The files that were last found among those of the kept versions."""
    _places: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def open(cls, output_path: str | os.PathLike[str], name: str, version: int | None = None) -> "Split":
        paths = SplitPaths(storage.absolute(os.path.expanduser(output_path)), name)
        description = (version is not None and versions.kept_version(paths, version)) or read_description(paths)
        if version is not None and version != description.version:
            raise versions.not_kept(paths, version)
        return cls(paths, description)

    @cached_property
    def format(self) -> RecordFormat:
        return self.description.record_format

    def index(self) -> Index:
        return Index(self.description.index, self.description.shards, partial(self._part, "index"))

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        return self.index().tables(columns)

    def dropped_tables(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Yield the index's columns for the dropped clips, a few thousand clips at a time."""
        return Index(self.description.dropped_index, (), partial(self._part, "dropped_index")).tables(columns)

    def batches(self, size: int) -> Iterator[list[Entry]]:
        """Yield all entries in order, so many at a time."""
        with self.index() as index:
            entries = chain.from_iterable(map(index.of_shard, range(len(self.description.shards))))
            while batch := list(islice(entries, size)):
                yield batch

    def shard_path(self, number: int) -> str:
        return self._places_of(self.description.shards[number])[0]

    def where(self, entry: Entry | Listed) -> str:
        return f"{self.shard_path(entry.shard)}, record {entry.id!r} at byte {entry.offset}"

    def record(self, entry: Entry | Listed) -> bytes:
        return bytes(self.records([entry])[0])

    def records(self, run: Sequence[Entry | Listed]) -> list[memoryview]:
        """Return checked records that lie side by side, with one request. Their outlines are left off."""
        start, end = run[0].offset, run[-1].offset + run[-1].length

        def read(path: str) -> list[memoryview]:
            data = memoryview(storage.read(path, start, end - start))
            return [
                tfrecord.unframe(data[e.offset - start :][: e.length], self.where(e), e.checksum)[: example_length(e)]
                for e in run
            ]

        return self._fetch(self.description.shards[run[0].shard], read)

    def contents(self, entry: Entry | Listed, record: bytes | None = None) -> Contents:
        return self.format.read(self.record(entry) if record is None else record, entry.facts, self.where(entry))

    def outlined_contents(self, entry: Entry | Listed) -> Contents:
        """Return a record that has an outline, of which each long value is fetched and checked when it is used."""

        length = example_length(entry)
        outline = self.piece(entry, length, length + entry.outline_length, tfrecord.checksum, entry.outline_checksum)
        each = partial(parallel_map, place=self.paths.output)
        parsed = parse_outlined(outline, length, partial(self.piece, entry), each)
        return Contents(self.format, parsed, entry.facts, self.where(entry))

    def heads(self, entries: Sequence[Entry]) -> Iterator[Contents]:
        """Yield what the manifest gave these records, without reading the rest of them."""
        return parallel_map(lambda entry: self.contents(entry, self._head(entry)), entries, self.paths.output)

    def label_names(self, entry: Entry, contents: Contents) -> list[str]:
        """A layout that has no place for names gets those of the description."""
        return contents.labels or [self.description.label_names[number] for number in entry.label]

    def _head(self, entry: Entry) -> bytes:
        stop = example_length(entry) - sum(part.length for part in entry.parts) - entry.media_length
        return bytes(self.piece(entry, 0, stop, head_hash, entry.head_hash))

    def piece(
        self, entry: Entry | Listed, start: int, stop: int, checksum: Callable[[memoryview], T], expected: T
    ) -> memoryview:
        """Return some checked bytes of a record."""

        def read(path: str) -> memoryview:
            data = memoryview(storage.read(path, entry.offset + tfrecord.HEADER + start, stop - start))
            if len(data) != stop - start:
                raise DatasetError(f"{self.where(entry)} is cut short.")
            if checksum(data) != expected:
                raise DatasetError(f"{self.where(entry)} is damaged: it fails its checksum.")
            return data

        return self._fetch(self.description.shards[entry.shard], read)

    def _part(self, kind: Literal["index", "dropped_index"], number: int) -> IndexPart:
        def opened(file: File) -> IndexPart:
            def read(path: str) -> IndexPart:
                part = IndexPart(data := storage.read(path), path, file.num_examples)
                if file.checksum not in ("", xxhash.xxh3_128_hexdigest(data)):
                    raise DatasetError(f"{path} fails its checksum.")
                return part

            return self._fetch(file, read)

        try:
            return opened(getattr(self.description, kind)[number])
        except DatasetError:
            # A build that changes no record makes no version, and may yet write the index again, with new row numbers.
            for now in self._as_it_is_now() if kind == "index" else ():
                with suppress(DatasetError):
                    return opened(now.index[number])
            raise

    def _fetch(self, file: File, read: Callable[[str], T]) -> T:
        """Return what `read` gives for the file, wherever it lies. A restore may move it back between two looks."""
        places, errors = self._places_of(file), []
        for is_moved in (was_moved := file.name in self._moved, not was_moved, was_moved):
            try:
                found = read(places[is_moved])
            except DatasetError as error:
                errors.append(error)
            except (FileNotFoundError, IsADirectoryError):
                pass
            else:
                (self._moved.add if is_moved else self._moved.discard)(file.name)
                return found
        if not self._as_it_is_now():
            raise DatasetError(
                f"The split {self.paths.split!r} in {self.paths.output} was rebuilt, and version "
                f"{self.description.version}, which was being read, is no longer kept. Open it again. "
                "To read for longer, build with a larger keep_versions."
            )
        raise errors[0] if errors else DatasetError(f"{places[0]} is missing.")

    def _places_of(self, file: File) -> tuple[str, str]:
        """Return where a file is published, and where it is kept once a rebuild has replaced it."""
        if (key := (file.name, file.checksum)) not in self._places:
            self._places[key] = self.paths.file(file.name), self.paths.kept(*key)
        return self._places[key]

    def _as_it_is_now(self) -> list[Description]:
        """Return this version's descriptions: during a swap there may be two, and once it is not kept, none."""
        found = (
            swap.last_described(self.paths),
            swap.described(self.paths),
            versions.kept_version(self.paths, self.description.version),
        )
        return [each for each in found if each and each.has_records_of(self.description)]


def all_splits(output_path: str | os.PathLike[str]) -> dict[str, Split | DatasetError]:
    """Return a folder's splits in the order of their names, or for one that is not whole, why."""
    output, found = storage.absolute(os.path.expanduser(output_path)), dict[str, Split | DatasetError]()
    for name in split_names(output):
        try:
            found[name] = Split.open(output, name)
        except DatasetError as error:
            if not is_foreign(SplitPaths(output, name), error):
                found[name] = error
    return found
