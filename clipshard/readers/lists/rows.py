"""Reads a list as a build does, and holds its rows in a few arrays."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from clipshard import storage
from clipshard.dataset.labels import number_labels, require_labels
from clipshard.errors import UsageError, log
from clipshard.flow import LocalFlow, Sent, by_kind
from clipshard.manifest import files
from clipshard.manifest.locate import choose_root
from clipshard.manifest.read import Lists, placed_rows, positions, read_lists
from clipshard.manifest.survey import Listing
from clipshard.readers.arguments import checked_seed
from clipshard.records.rows import TEXT_KINDS, Row
from clipshard.settings import Settings
from clipshard.settings.config import resolve
from clipshard.steps.plan.listing import fixed_labels, row_finisher
from clipshard.storage.extensions import MEDIA_EXTENSIONS

if TYPE_CHECKING:
    import pandas

ListPath: TypeAlias = "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pandas.DataFrame"


class ListedRows:
    """Each row is a pickle in one blob. As objects they would be copied into every forked worker as it read them."""

    def __init__(self, csv_path: ListPath, settings: Settings, labels: Mapping[str, int] | None) -> None:
        with _as_files(csv_path, settings) as given:
            lists = Lists.of(given)
            read = read_lists(flow := LocalFlow(), lists, lists.groups)
            listing: Listing = read.listing
            for warning in listing.warnings:
                log.warning("%s", warning)
            root = choose_root(listing, lists)
        self.name = "a DataFrame" if hasattr(csv_path, "columns") else files.shown(given.csv_path)
        self.settings = replace(given, csv_path=None, video_root_path=root, list_columns=listing.list_columns)
        self.labels = _label_numbers(listing, given, labels)
        self.text_counts = np.zeros((listing.num_rows, len(TEXT_KINDS)), np.int32)
        self.most_labels, self.unusable = 0, list[int]()
        self._starts, self._blob = np.zeros(listing.num_rows, np.int64), bytearray()
        finished = row_finisher(root, self.labels)

        def pack(_: int, batches: Any) -> Sent:
            self._add([finished(*each) for each in placed_rows(by_kind(batches), listing)])
            return iter(())

        flow.step("Pack", pack, [read.rows, positions(flow, read)])

    def _add(self, rows: list[Row]) -> None:
        for row in rows:
            self._starts[row.position] = len(self._blob)
            self._blob += pickle.dumps(row, pickle.HIGHEST_PROTOCOL)
            # An unusable row has one item, which says what is wrong with it.
            self.text_counts[row.position] = 1 if row.problem else row.text_counts
        self.most_labels = max([self.most_labels, *(len(row.labels) for row in rows)])
        self.unusable += [row.position for row in rows if row.problem]

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> Row:
        row: Row = pickle.loads(memoryview(self._blob)[self._starts[number] :])
        return row


@contextmanager
def _as_files(csv_path: Any, settings: Settings) -> Iterator[Settings]:
    if not hasattr(csv_path, "columns"):
        paths = csv_path if isinstance(csv_path, list | tuple) else [csv_path]
        are_paths = all(isinstance(each, str | os.PathLike) and each for each in paths)
        if not (paths and are_paths) or any(os.fspath(each).lower().endswith(MEDIA_EXTENSIONS) for each in paths):
            raise UsageError(
                "from_list takes the path of a list, such as a CSV file, or several. For rows or videos' paths that "
                'you have in Python, pass a DataFrame, as in pandas.DataFrame({"video_path": paths}).'
            )
        yield resolve(settings, {"csv_path": csv_path})
        return
    from clipshard.manifest.data_frame import to_parquet

    with tempfile.TemporaryDirectory() as folder:
        storage.write(path := os.path.join(folder, "train.parquet"), to_parquet(csv_path))
        yield replace(settings, csv_path=path, video_root_path=settings.video_root_path or os.getcwd())


def _label_numbers(listing: Listing, settings: Settings, given: Mapping[str, int] | None) -> dict[str, int]:
    if given is None:
        return fixed_labels(listing.label_names, settings) or number_labels(listing.label_names, {})
    if settings.label_map or not isinstance(given, Mapping):
        raise UsageError("labels must be a dict of each label's number, such as train.labels, and excludes label_map.")
    numbers = {str(name): checked_seed(number, f"The number of {name!r}") for name, number in given.items()}
    require_labels(listing.label_names, numbers, "in `labels`")
    return numbers
