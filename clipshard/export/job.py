"""One split's export: what the command works out beforehand, and what each worker then does."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from clipshard import storage
from clipshard.dataset.description import find_description
from clipshard.dataset.entries import Entry
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split, all_splits
from clipshard.errors import DatasetError, UsageError
from clipshard.export.arrayrecord import ArrayRecord
from clipshard.export.base import Target
from clipshard.export.columns import JsonColumns
from clipshard.export.destination import Create, Destination, Leftovers, Staging
from clipshard.export.folder import Folder
from clipshard.export.names import Keys
from clipshard.export.samples import SOUND, VIDEO, SampleReader, file_endings
from clipshard.export.webdataset import WebDataset

TARGETS: dict[str, type[Target]] = {"webdataset": WebDataset, "folder": Folder, "arrayrecord": ArrayRecord}

_REVISION = 2
"""Raise this when an export's bytes change, so that an earlier export is written again and not finished."""
_LAST_PIECE = "listing"


@dataclass(frozen=True)
class Export:
    split: Split
    target: Target
    destination: Destination
    keys: Keys
    columns: JsonColumns
    shards: tuple[int, ...]
    """The numbers of the shards that have records. Each becomes a piece."""

    @classmethod
    def of(cls, split: Split, json_columns: JsonColumns, folder: str, format_name: str) -> "Export":
        """Plan an export from the split's index. Nothing is written."""
        description = split.description
        columns = split.table(["id", "source", "frames", "sample_rate"]).to_pydict()
        endings = file_endings(description, any(columns["frames"]), any(columns["sample_rate"]))
        shards = tuple(number for number, shard in enumerate(description.shards) if shard.num_examples)
        target = TARGETS[format_name](description.split, len(shards), endings)
        target.check()
        has_features_alone = VIDEO not in endings and SOUND not in endings
        keys = Keys.of(columns["id"], columns["source"], has_features_alone and target.has_a_file_a_clip)
        decisive = (_REVISION, _checksums(split), columns, description.fields, description.labels, json_columns)
        fingerprint = hashlib.sha256(ascii(decisive).encode()).hexdigest()[:32]
        destination = Destination(folder, f"{description.split}.{format_name}", fingerprint)
        return cls(split, target, destination, keys, json_columns, shards)

    def find_leftovers(self) -> Leftovers:
        """Return what an export of an older dataset left. Raise UsageError if somebody else's file is in the way."""
        columns = self.split.table(["id", "source"]).to_pydict()
        return self.destination.find_leftovers(self.target.names(map(self.keys.key, columns["id"], columns["source"])))

    def write_piece(
        self, shard: int, entries: Iterable[Entry], most_captions: int, create: Create, advance: Callable[[int], None]
    ) -> None:
        """Export one shard's records, which come in any order, unless an earlier run has done so."""
        piece, ordered = self.shards.index(shard), sorted(entries, key=lambda entry: entry.offset)
        if len(ordered) != self.split.description.shards[shard].num_examples:
            raise self._rebuilt()
        samples = SampleReader(self.split, self.keys, self.target.endings, self.columns, most_captions, advance)
        if not self.destination.put(f"{piece:05d}", partial(self.target.write, piece, ordered, samples), create):
            advance(len(ordered))

    def finish(self, num_pieces: int, create: Create) -> None:
        """Write the listing, if the format has one, and the receipt which says that all is there."""
        paths = self.split.paths
        now = Split.open(paths.output, paths.split)
        if num_pieces != len(self.shards) or _checksums(now) != _checksums(self.split):
            raise self._rebuilt()

        def write(staging: Staging) -> None:
            if self.target.listing:
                with staging.create(self.target.listing) as file:
                    for piece in range(num_pieces):
                        file.write(self.destination.receipt(f"{piece:05d}").listing.encode())

        self.destination.put(_LAST_PIECE, write, create)
        self.destination.clear_staged()

    def is_finished(self) -> bool:
        return self.destination.receipt(_LAST_PIECE).fingerprint == self.destination.fingerprint

    def _rebuilt(self) -> DatasetError:
        paths = self.split.paths
        return DatasetError(f"The split {paths.split!r} in {paths.output} was rebuilt meanwhile. Export it again.")


def _checksums(split: Split) -> list[str]:
    return [shard.checksum for shard in split.description.shards]


def plan_exports(output: str, folder: str, format_name: str, split: str | None) -> list[Export]:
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
    return [Export.of(*each, folder, format_name) for each in zip(splits, columns, strict=True)]
