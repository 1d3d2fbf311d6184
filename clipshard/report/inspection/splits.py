"""Opens all splits of a folder, and reads the parts of them that people want to see."""

import csv
import io
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.paths import META
from clipshard.dataset.split import Split, all_splits
from clipshard.errors import DatasetError, Reason, UsageError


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


def label_counts(description: Description, column: Any) -> dict[str, int]:
    """Return how many records have each class, the commonest first, from the index's `label` column."""
    tally = pc.value_counts(pc.list_flatten(column))
    found = dict(zip(tally.field("values").to_pylist(), tally.field("counts").to_pylist(), strict=True))
    names = description.label_names
    order = sorted(names.keys() | found.keys(), key=lambda number: (-found.get(number, 0), number))
    return {names.get(number, str(number)): found.get(number, 0) for number in order}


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
    try:
        with storage.open_file(split.paths.failures) as file:
            lines = csv.DictReader(io.TextIOWrapper(file, "utf-8-sig", "replace", newline=""), restval="")
            while lacking and (line := next(lines, None)):
                if (kept := examples.get(line.get("reason", ""))) is not None and len(kept) < most:
                    kept.append({column: line.get(column, "") for column in ("row", "id", "video_path", "detail")})
                    lacking -= 1
    except FileNotFoundError:
        raise DatasetError(f"{split.paths.failures} is missing.") from None
    except csv.Error as error:
        raise DatasetError(f"{split.paths.failures} is damaged ({error}).") from None
    advice = {reason.value: reason.words for reason in Reason}
    return [
        FailureGroup(reason, count, advice.get(reason, "A newer clipshard gave this reason."), examples[reason])
        for reason, count in sorted(counts.items(), key=lambda item: -item[1])
    ]
