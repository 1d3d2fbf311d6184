"""Turns typed values, from JSON, Parquet or a list written as text, into cells, and JSON objects into a table."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from clipshard.manifest.paths import quoted
from clipshard.manifest.table import ListCell, ObjectCell, Origin, Record, RowProblem, Table, column_key

DEEPEST = 32
"""How many lists and objects may lie inside one another in a cell."""
_MOST_KEYS = 1000
"""Every row gets a cell for every key, so keys that are data would take memory by the square."""


class TooDeep(RowProblem):
    def __init__(self) -> None:
        super().__init__(f"lists and objects are nested too deeply: the limit is {DEEPEST} levels.")


class _Number(str):
    """A number as it was typed: times are then exact, and a label 1.10 is not 1.1."""


class _Ambiguous(dict[str, Any]):
    """An object that gives a key twice. The decoder can't say where it is, so whoever uses it complains."""

    repeated: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    ambiguous = _Ambiguous(members)
    ambiguous.repeated = next(key for key, _ in pairs if members.pop(key, ambiguous) is ambiguous)
    return ambiguous


DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_float=_Number,
    parse_int=_Number,
    parse_constant=lambda word: None if word == "NaN" else _Number(word),
)
_quote = json.JSONEncoder(ensure_ascii=False, default=str).encode


def unambiguous(members: dict[str, Any]) -> dict[str, Any]:
    if isinstance(members, _Ambiguous):
        raise RowProblem(f"the key {quoted(members.repeated)} is given twice.")
    return members


def as_cell(value: Any) -> str:
    """Return a typed value as the text that a CSV would hold."""
    return value.strip() if isinstance(value, str) else _converted(value, 0)[0]


def _converted(value: Any, depth: int) -> tuple[str, str]:
    """Return a value as a cell, and as the JSON that it adds to the text of a list or object around it."""
    if isinstance(value, str):
        return value.strip(), value if isinstance(value, _Number) else _quote(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "", "null"
    if value is ...:
        raise RowProblem("the list is abridged.")
    if not isinstance(value, list | tuple | dict):
        return _quote(value) if isinstance(value, bool) else str(value), _quote(value)
    if depth >= DEEPEST:
        raise TooDeep
    if isinstance(value, dict):
        members = {str(key): _converted(item, depth + 1) for key, item in unambiguous(value).items()}
        text = "{" + ", ".join(f"{_quote(key)}: {spelled}" for key, (_, spelled) in members.items()) + "}"
        return ObjectCell(text, {key: cell for key, (cell, _) in members.items()}), text
    items = [_converted(item, depth + 1) for item in value]
    text = "[" + ", ".join(spelled for _, spelled in items) + "]"
    return ListCell(text, [cell for cell, _ in items]), text


class ObjectTable:
    """Gathers JSON objects as records. The columns are all the keys that any of them has."""

    def __init__(self, max_cell_length: int, origin: Origin) -> None:
        self._limit, self._origin = max_cell_length, origin
        self._names: list[str] = []
        self._by_key: dict[str, int] = {}
        self._by_name: dict[str, int] = {}
        self._records: list[Record] = []

    def add(self, line: int, members: Mapping[str, Any]) -> None:
        """Add a row, or raise RowProblem."""
        for name in members:
            if name not in self._by_name:
                self._add_name(line, name)
        placed = {self._by_name[name]: as_cell(value) for name, value in members.items()}
        if len(placed) < len(members):
            raise RowProblem("two keys differ only in case or spacing.")
        _check_characters(text := "".join(placed.values()))
        if len(text) > self._limit and max(map(len, placed.values())) > self._limit:
            raise self._origin.oversize(line, self._limit)
        self._records.append(Record(line, [placed.get(place, "") for place in range(len(self._names))]))

    def add_problem(self, line: int, problem: RowProblem) -> None:
        self._records.append(Record(line, [], str(problem)))

    def table(self) -> Table:
        if not (self._names or self._origin.offset) and self._records and (problem := self._records[0].problem):
            raise self._origin.refusal(self._records[0].line, problem)
        return Table(self._names, self._each)

    def _add_name(self, line: int, name: str) -> None:
        _check_characters(name)
        self._by_name[name] = self._by_key.setdefault(column_key(name), len(self._names))
        if self._by_name[name] == len(self._names):
            self._names.append(name)
        if len(self._names) > _MOST_KEYS:
            raise self._origin.refusal(line, f"the list has over {_MOST_KEYS:,} keys. Write one object a video.")

    def _each(self, used: Collection[int]) -> Iterator[Record]:
        for line, cells, problem in self._records:
            yield Record(line, cells + [""] * (len(self._names) - len(cells)), problem)


def _check_characters(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RowProblem("a \\u escape is half of a character.") from None
