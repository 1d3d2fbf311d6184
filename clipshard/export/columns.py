"""Gives the JSON of all a dataset's splits the same keys and types.

Hugging Face's loaders refuse splits that differ in either, and take the types from the values: an empty list or a null
has none. So where no clip of a split has a value, all get a filler, which is what the readers pad a batch with.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.dataset.streaming import column_values
from clipshard.errors import DatasetError
from clipshard.records.field_type import as_json
from clipshard.records.fields import HEAD, Field
from clipshard.records.record_format import Contents

_PEEKS = 256
"""How many records of each split are looked at to learn whether it has captions, which its index does not say."""


@dataclass(frozen=True)
class JsonColumns:
    """What one split's JSON holds besides the facts."""

    fields: tuple[Field, ...]
    has_labels: bool
    most_captions: int = 0
    """Of the clips of all splits, up to 2."""
    filled: tuple[str, ...] = ()
    """The names of the fields that get a filler."""
    fills_labels: bool = False

    @classmethod
    def of_all(cls, splits: Sequence[Split], others: Sequence[Split]) -> list["JsonColumns"]:
        """Return the columns of each of `splits`, which are to load together with each other and with `others`."""
        everyone = sorted([*splits, *others], key=lambda split: split.description.split)
        if len(everyone) == 1:
            return [cls(_json_fields(split.description), bool(split.description.labels)) for split in splits]
        fields = {field.name: field for split in everyone for field in _json_fields(split.description)}
        has_labels = any(split.description.labels for split in everyone)
        most_captions = min(max(map(_most_captions, everyone)), 2)

        def of(split: Split) -> JsonColumns:
            own = {field.name: field for field in _json_fields(split.description)}
            filled = {*fields.keys() - own.keys(), *_without_values(split, list(own.values()))}
            is_labelled = any(column_values(split, "label"))
            return cls(
                tuple((fields | own).values()), has_labels, most_captions, tuple(sorted(filled)), not is_labelled
            )

        return list(map(of, splits))

    def value(self, field: Field, contents: Contents) -> Any:
        return field.type.filler(field) if field.name in self.filled else as_json(contents.value(field))


def shows_its_type(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(shows_its_type, value.values()))
    return any(map(shows_its_type, value)) if isinstance(value, list) else value is not None


def _json_fields(description: Description) -> tuple[Field, ...]:
    return tuple(field for field in description.fields if not field.type.has_own_file(field))


def _most_captions(split: Split) -> int:
    total = split.description.num_examples
    try:
        with split.index() as index:
            entries = index.at(range(0, total, -(-total // _PEEKS) or 1))
        return max((len(head.captions) for head in split.heads(entries)), default=0)
    except DatasetError:
        return 0  # A damaged split fails its own export, and no other's.


def _without_values(split: Split, fields: list[Field]) -> list[str]:
    """Return the names of the fields that no clip has a value for. Reading stops once each has shown one."""

    def has_value(field: Field, entry: Entry, head: Contents) -> bool:
        if field.is_score:
            return math.isfinite(entry.scores.get(field.name, math.nan))
        return shows_its_type(as_json((head if field.part == HEAD else split.contents(entry)).value(field)))

    left = [field for field in fields if field.dtype != "string"]
    records = (pair for some in split.batches(_PEEKS) for pair in zip(some, list(split.heads(some)), strict=True))
    while left and (record := next(records, None)):
        left = [field for field in left if not has_value(field, *record)]
    return [field.name for field in left]
