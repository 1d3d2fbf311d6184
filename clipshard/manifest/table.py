"""What every form of manifest is read as: named columns, and records of text."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from clipshard.errors import UsageError

_SPACING = re.compile(r"[\s_\-\ufeff\u200b]+")


def column_key(name: str) -> str:
    """Return what is equal for `Video Path`, `videoPath` and `video_path`."""
    return _SPACING.sub("", name).casefold()


class RowProblem(ValueError):
    """One row can't be used. The message lacks the file and the line."""


class ListCell(str):
    """A cell that holds a list. As text it is JSON, or whatever the manifest wrote."""

    items: Sequence[str]

    def __new__(cls, text: str, items: Sequence[str]) -> Self:
        cell = super().__new__(cls, text)
        cell.items = items
        return cell


class ObjectCell(str):
    """A cell that holds a JSON object or a Parquet struct. As text it is JSON."""

    members: Mapping[str, str]

    def __new__(cls, text: str, members: Mapping[str, str]) -> Self:
        cell = super().__new__(cls, text)
        cell.members = members
        return cell


def single(cell: str, name: str) -> str:
    """Return a cell that must hold one value."""
    if isinstance(cell, ListCell):
        raise RowProblem(f"{name} holds a list. Give each value a row of its own.")
    if isinstance(cell, ObjectCell):
        raise RowProblem(f"{name} holds an object. Name one of its members, as in {name}.NAME.")
    return cell


def several(cell: str, name: str) -> list[str]:
    """Return the values of a cell that may hold one, or lists of them. Empty ones are left out."""
    if isinstance(cell, ListCell):
        return [value for item in cell.items for value in several(item, name)]
    return [single(cell, name)] if cell else []


class Record(NamedTuple):
    """One data row, with a cell for every column. If it has a problem, its cells can't be trusted."""

    line: int
    cells: list[str]
    problem: str | None = None


class Origin:
    """Names places in one file, and gathers its warnings, one for each kind."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.unit = "line"
        self.encoding_doubt: str | None = None
        """A warning that the encoding was guessed. It may also be the cause of a refusal."""
        self._general: list[str] = []
        self._lines: dict[str, set[int]] = {}

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def refusal(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.at(line)}: {message}")

    def oversize(self, line: int, limit: int) -> UsageError:
        return self.refusal(
            line,
            f"a cell is longer than {limit:,} characters. Look for a quote that is not closed, "
            "or raise --max_cell_length.",
        )

    def warn(self, message: str, line: int | None = None) -> None:
        if line is None:
            self._general.append(f"{self.name}: {message}")
        else:
            self._lines.setdefault(message, set()).add(line)

    def warnings(self) -> tuple[str, ...]:
        placed = (
            self.at(min(lines)) + (f" and {len(lines) - 1:,} more" if len(lines) > 1 else "") + f": {message}"
            for message, lines in self._lines.items()
        )
        return (*filter(None, [self.encoding_doubt]), *self._general, *placed)


@dataclass(frozen=True)
class Table:
    """A manifest whose form is known."""

    names: Sequence[str]
    records: Callable[[Collection[int]], Iterator[Record]]
    """Goes through the rows afresh. Columns other than the given ones may be left empty."""
    delimiter: str | None = None
    """None for JSON and Parquet."""
