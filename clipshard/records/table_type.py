"""The bases of the types whose values are tables: dicts of columns of one length, with a row for each annotation.

A column is an array, or a list where it holds text. Times are microseconds in the source. A clip that has no
annotations has no such keys in its record, and gives columns of length 0.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import Drawing, FieldType, TensorSpec, TimedWords, ValueSpec, as_json
from clipshard.records.fields import HEAD, Field, FieldTable
from clipshard.records.protos import Parsed, Values
from clipshard.records.record_format import Contents
from clipshard.records.views import View, ViewShape

NUMBERS, TEXTS = TensorSpec("int64", (None,)), TensorSpec("string", (None,))


class TableType(FieldType):
    columns: ClassVar[dict[str, TensorSpec]]
    required: ClassVar[tuple[str, ...]]
    """The columns that a feature must give. The others get -1 or empty text."""
    main_key: ClassVar[str]
    """MediaSequence's key for one column. A feature's keys are those of the manifest's annotations, with a prefix."""

    def recognises(self, value: Any) -> bool:
        return isinstance(value, Mapping) and set(self.required) <= value.keys()

    def usual_key(self, name: str, runs_by: str) -> str:
        return f"{name}/{self.main_key}"

    def key(self, field: Field, usual: str) -> str:
        """Return where a field has what MediaSequence keeps under the key `usual`."""
        if field.key.endswith(self.main_key):
            return field.key.removesuffix(self.main_key) + usual
        return field.key if usual == self.main_key else f"{field.key}/{usual}"

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> FieldTable:
        if not (self.recognises(value) and value.keys() <= self.columns.keys()):
            raise ValueError(f"needs the columns {', '.join(self.required)}, and none but {', '.join(self.columns)}")
        table = {name: _column(name, column, self.columns[name]) for name, column in value.items()}
        count = len(same_lengths(table)[self.required[0]])
        return {
            name: table[name] if name in table else _column(name, spec.filler * count, spec)
            for name, spec in self.columns.items()
        }

    def declared(self, field: Field, value: FieldTable) -> Field:
        return replace(field, dtype="object", shape=(None,), runs_by="clip", rate=None)

    def store_lists(self, example: Any, field: Field, lists: Mapping[str, Iterable[Values]]) -> None:
        for key, steps in lists.items():
            example.feature_lists.feature_list.add(key=self.key(field, key), value={"feature": list(steps)})

    def load_list(self, record: Parsed, field: Field, key: str, spec: TensorSpec = NUMBERS) -> Any:
        """Return the values of all steps of a feature list, end to end."""
        steps = record.lists.get(self.key(field, key), ())
        if spec.dtype == "string":
            return [value.decode(errors="replace") for step in steps for value in step.bytes_list.value]
        kind = "int64_list" if spec.dtype == "int64" else "float_list"
        return np.array([value for step in steps for value in getattr(step, kind).value], spec.dtype)

    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        return self.columns

    def form(self, field: Field) -> str:
        return "annotations" if field.part == HEAD else field.codec

    def summary(self, contents: Contents, field: Field) -> list[dict[str, Any]]:
        return lines_of(as_json(contents.value(field)))


class SpanType(TableType):
    """A table of stretches of time, with `start_us` and `end_us`."""

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> FieldTable:
        table = super().checked(field, value, facts)
        inside = _between(table, facts.start_us, facts.end_us)
        if len(inside["start_us"]) < len(table["start_us"]):
            raise ValueError(
                f"has a row that is empty, or lies outside the clip. Times are the source's microseconds, here from "
                f"{facts.start_us:,} to {facts.end_us:,}"
            )
        return inside

    def follow(self, contents: Contents, field: Field, view: View) -> FieldTable:
        table: FieldTable = contents.value(field)
        duration = view.window.size(MICROSECONDS)
        return _between(table, view.start_us, view.start_us + duration) if duration else table

    def lines(self, summary: Any) -> list[str]:
        times = (f"{row['start_us'] / MICROSECONDS:g} s to {row['end_us'] / MICROSECONDS:g} s" for row in summary)
        lines = [f"{when}  {': '.join(_words(row))}".rstrip() for when, row in zip(times, summary, strict=True)]
        return lines or ["none"]

    def drawing(self, contents: Contents, field: Field) -> Drawing:
        rows = self.summary(contents, field)
        return TimedWords([(row["start_us"], row["end_us"], text) for row in rows for text in _words(row) or [""]])


def same_lengths(table: FieldTable) -> FieldTable:
    if len(set(map(len, table.values()))) > 1:
        raise ValueError("has columns that differ in length")
    return table


def lines_of(table: FieldTable) -> list[dict[str, Any]]:
    """Return a dict for each of a table's rows, with Python's own numbers."""
    lists = [column if isinstance(column, list) else column.tolist() for column in table.values()]
    return [dict(zip(table, line, strict=True)) for line in zip(*lists, strict=True)]


def take(table: FieldTable, rows: NDArray[np.int64]) -> FieldTable:
    return {
        name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
        for name, column in table.items()
    }


def _between(table: FieldTable, start_us: int, end_us: int) -> FieldTable:
    """Return the spans that overlap a stretch of time, cut to it."""
    starts, ends = np.maximum(table["start_us"], start_us), np.minimum(table["end_us"], end_us)
    return take(table | {"start_us": starts, "end_us": ends}, np.flatnonzero(starts < ends))


def _words(row: Mapping[str, Any]) -> list[str]:
    return [cell for cell in row.values() if cell and isinstance(cell, str)]


def _column(name: str, given: Any, spec: TensorSpec) -> Any:
    array = np.asarray(given, object if spec.dtype == "string" else None)
    if array.shape == (0,):
        array = array.reshape(0, *filter(None, spec.shape))
    if not array.ndim or array.shape[1:] != spec.shape[1:]:
        raise ValueError(f"has {name} in the shape {list(array.shape)}, and needs {['rows', *spec.shape[1:]]}")
    if spec.dtype == "string":
        if not all(isinstance(cell, str) for cell in array):
            raise ValueError(f"has values of {name} that are not text")
        return list(array)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError(f"has values of {name} that are not finite numbers")
    if spec.dtype == "int64" and (np.rint(array) != array).any():
        raise ValueError(f"has values of {name} that are not whole numbers")
    return array.astype(spec.dtype)
