"""One split's export: what the command works out beforehand, and what each worker then does."""

import hashlib
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap

from clipshard import storage
from clipshard.dataset.description import find_description
from clipshard.dataset.entries import Entry, rows_of_table
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split, all_splits
from clipshard.dataset.streaming import column_values
from clipshard.errors import BuildError, UsageError
from clipshard.export.arrayrecord import ArrayRecord
from clipshard.export.base import Target
from clipshard.export.columns import JsonColumns
from clipshard.export.destination import Create, Destination, Leftovers, Staging
from clipshard.export.folder import Folder
from clipshard.export.names import Keys, Named
from clipshard.export.samples import SOUND, VIDEO, SampleReader, file_endings
from clipshard.export.webdataset import WebDataset

TARGETS: dict[str, type[Target]] = {"webdataset": WebDataset, "folder": Folder, "arrayrecord": ArrayRecord}

_REVISION = 3
"""Raise this when an export's bytes change, so that an earlier export is written again and not finished."""
_LAST_PIECE = "listing"
_NAMING = ["id", "source", "start_us"]


@dataclass(frozen=True)
class Export:
    """It travels in the Beam graph, so it holds nothing for each record."""

    split: Split
    target: Target
    destination: Destination
    columns: JsonColumns
    shards: tuple[int, ...]
    """The numbers of the shards that have records. Each becomes a piece."""
    names_by_source: bool
    captioned_clips: int | None
    """None if the index is too old to say."""

    @classmethod
    def of(
        cls, split: Split, json_columns: JsonColumns, folder: str, format_name: str, names_by_source: bool
    ) -> "Export":
        """Plan an export from the split's index. Nothing is written."""
        description = split.description
        has_frames, has_sound = (any(column_values(split, name)) for name in ("frames", "sample_rate"))
        endings = file_endings(description, has_frames, has_sound)
        shards = tuple(number for number, shard in enumerate(description.shards) if shard.num_examples)
        counts = Counter(bool(each[0]) if each else None for each in column_values(split, "text_counts"))
        captioned = None if counts[None] else counts[True]
        target = TARGETS[format_name](
            description.split, len(shards), endings, captioned != 0 or json_columns.most_captions > 0
        )
        target.check()
        fingerprint = _fingerprint(split, json_columns, names_by_source)
        destination = Destination(folder, f"{description.split}.{format_name}", fingerprint)
        return cls(split, target, destination, json_columns, shards, names_by_source, captioned)

    def _named(self) -> Iterator[Named]:
        return (clip for table in self.split.tables(_NAMING) for clip in rows_of_table(table.select(_NAMING)))

    def _keys(self) -> Keys:
        has_features_alone = VIDEO not in self.target.endings and SOUND not in self.target.endings
        return Keys.of(self._named, self.names_by_source, has_features_alone and self.target.has_a_file_a_clip)

    def find_leftovers(self) -> Leftovers:
        """Return what an export of an older dataset left. Raise UsageError if somebody else's file is in the way."""

        def each_key() -> Iterator[str]:
            keys = self._keys()
            yield from starmap(keys.key, self._named())

        return self.destination.find_leftovers(self.target.names(each_key()))

    def pieces(self) -> Iterator[tuple[int, Keys]]:
        """Yield each shard that has records, with the keys of its own clips."""
        with self.split.index() as index:
            keys = self._keys()
            for shard in self.shards:
                yield shard, keys.only(rows_of_table(index.shard_table(shard).select(_NAMING))) if keys.twins else keys

    def most_captions(self, shard: int) -> int:
        return max(len(head.captions) for head in self.split.heads(self._entries(shard)))

    def write_piece(
        self, shard: int, keys: Keys, most_captions: int, create: Create, advance: Callable[[int], None]
    ) -> None:
        """Export one shard's records, unless an earlier run has done so."""
        samples = SampleReader(self.split, keys, self.target.endings, self.columns, most_captions, advance)
        piece, entries = bisect_left(self.shards, shard), self._entries(shard)
        if not self.destination.put(f"{piece:05d}", partial(self.target.write, piece, entries, samples), create):
            advance(len(entries))

    def _entries(self, shard: int) -> list[Entry]:
        return self.split.index().of_shard(shard)

    def finish(self, num_pieces: int, create: Create) -> None:
        """Write the listing, if the format has one, and the receipt which says that all is there."""
        if num_pieces != len(self.shards):
            raise BuildError(f"The runner delivered {num_pieces} of {len(self.shards)} pieces.")

        def write(staging: Staging) -> None:
            if self.target.listing:
                with staging.create(self.target.listing) as file:
                    for piece in range(num_pieces):
                        file.write(self.destination.receipt(f"{piece:05d}").listing.encode())

        self.destination.put(_LAST_PIECE, write, create)
        self.destination.clear_staged()

    def is_finished(self) -> bool:
        return self.destination.receipt(_LAST_PIECE).fingerprint == self.destination.fingerprint


def _checksums(split: Split) -> list[str]:
    return [shard.checksum for shard in split.description.shards]


def _fingerprint(split: Split, json_columns: JsonColumns, names_by_source: bool) -> str:
    """Hash all that decides an export's bytes."""
    decisive = _REVISION, _checksums(split), split.description.fields, split.description.labels, json_columns
    digest = hashlib.sha256(ascii((decisive, names_by_source)).encode())
    for table in split.tables(["id", "source", "start_us", "frames", "sample_rate"]):
        digest.update("".join(map(ascii, rows_of_table(table))).encode())
    return digest.hexdigest()[:32]


def plan_exports(
    output: str, folder: str, format_name: str, split: str | None, names_by_source: bool = False
) -> list[Export]:
    """Plan the export of one split, or of all that a dataset has but its trial sets, which repeat the others' clips."""
    found = all_splits(output)
    names = [split] if split else list(found)
    if not names:
        raise UsageError(f"{output} holds no dataset.")
    if folder == output or (not storage.scheme(folder) and os.path.realpath(folder) == os.path.realpath(output)):
        raise UsageError("DEST is the dataset's own folder, where its files would pass for shards. Choose another.")
    if storage.exists(folder):
        raise UsageError(f"DEST must be a folder, and {folder} is a file.")
    trials = {name for name in names if (each := find_description(SplitPaths(output, name))) and each.is_trial}
    splits = [Split.open(output, name) for name in names if split or name not in trials]
    if not splits:
        raise UsageError(f"{output} holds nothing but trial sets. To export one, name it: --split {names[0]}.")
    # These may be exported beside it later. One that is not whole does not stop this one.
    others = [each for name, each in found.items() if name not in names and isinstance(each, Split)]
    columns = JsonColumns.of_all(splits, [each for each in others if not each.description.is_trial])
    return [Export.of(*each, folder, format_name, names_by_source) for each in zip(splits, columns, strict=True)]
