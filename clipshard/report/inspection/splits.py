"""Opens all splits of a folder, and reads the parts of them that people want to see."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.split import Split, all_splits
from clipshard.dataset.streaming import read_failures, tally
from clipshard.errors import DatasetError, Reason, UsageError
from clipshard.storage.own_folders import META


def open_splits(output_path: str, only: str | None = None) -> tuple[list[Split], list[str]]:
    """Return the splits that are whole, real ones first and large ones first, and why each other one is not."""
    output = storage.absolute(os.path.expanduser(output_path))
    if only is not None:
        return [Split.open(output, only)], []
    found = all_splits(output).values()
    splits = [each for each in found if isinstance(each, Split)]
    faults = [str(each) for each in found if not isinstance(each, Split)]
    if not splits and (faults or f"{META}/" in storage.names(output)):
        raise DatasetError("\n".join(faults) or f"{output_path} has no published split: {META}/ describes none.")
    if not splits:
        raise UsageError(f"{output_path} holds no dataset.")
    return sorted(splits, key=lambda split: (split.description.is_trial, -split.description.num_examples)), faults


def spread(total: int, most: int) -> list[int]:
    """Return up to `most` of the numbers below `total`, evenly from the first to the last."""
    return [int(place) for place in np.linspace(0, total - 1, min(total, most)).round()]


@dataclass
class LabelTally:
    counts: Counter[int] = field(default_factory=Counter)
    """How many records have each label's number."""
    num_unlabelled: int = 0
    num_multi_label: int = 0

    def add(self, table: Any) -> None:
        tally(self.counts, pc.list_flatten(table["label"]).to_numpy())
        lengths = pc.list_value_length(table["label"]).to_numpy()
        self.num_unlabelled += int((lengths == 0).sum())
        self.num_multi_label += int((lengths > 1).sum())

    def ranked(self, numbers: Iterable[int]) -> list[int]:
        """Return the numbers with the commonest first."""
        return sorted(numbers, key=lambda number: (-self.counts[number], number))

    def by_name(self, description: Description) -> dict[str, int]:
        """Return how many records have each class, the commonest first."""
        names = description.label_names
        return {names.get(number, str(number)): self.counts[number] for number in self.ranked({*names, *self.counts})}


def lengths_us(table: Any) -> NDArray[np.int64]:
    return np.asarray(pc.subtract(table["end_us"], table["start_us"]).to_numpy())


def finite_scores(tables: Iterable[Any], name: str) -> NDArray[np.float64]:
    """Return the finite values of one score, in order. A table that lacks the score has none."""
    gathered = bytearray()  # It grows in place, where joining arrays would take twice the room.
    for table in tables:
        if name in table.column_names:
            values = np.asarray(table[name].to_numpy(), np.float64)
            gathered += values[np.isfinite(values)].tobytes()
    return np.frombuffer(gathered, np.float64)


def least_median_most(values: NDArray[np.float64]) -> tuple[float, float, float]:
    """This reorders the values."""
    return float(values.min()), float(np.median(values, overwrite_input=True)), float(values.max())


@dataclass(frozen=True)
class FailureGroup:
    reason: str
    count: int
    advice: str
    examples: list[dict[str, str]]
    """The first few lines of the failures file."""


def failure_groups(split: Split, most: int) -> list[FailureGroup]:
    """Return the failures by reason, the commonest first. Reading stops once each has `most` examples."""
    counts = split.description.failures
    examples: dict[str, list[dict[str, str]]] = {reason: [] for reason in counts}
    lacking = sum(min(count, most) for count in counts.values())
    for line in read_failures(split):
        if (kept := examples.get(line.get("reason", ""))) is not None and len(kept) < most:
            kept.append({column: line.get(column, "") for column in ("row", "id", "video_path", "detail")})
            lacking -= 1
        if not lacking:
            break
    advice = {reason.value: reason.words for reason in Reason}
    return [
        FailureGroup(reason, count, advice.get(reason, "A newer clipshard gave this reason."), examples[reason])
        for reason, count in sorted(counts.items(), key=lambda item: -item[1])
    ]
