"""What every form of manifest is read as: named columns, and records of text."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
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


class Warnings:
    """One for each kind, which names the first place and counts the others."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[tuple[int, int, int], str, int]] = {}

    def note(self, message: str, order: tuple[int, int, int], place: str, count: int) -> None:
        first, shown, before = self._kinds.get(message, (order, place, 0))
        self._kinds[message] = *min((first, shown), (order, place)), before + count

    def add(self, other: "Warnings") -> None:
        for message, about in other._kinds.items():
            self.note(message, *about)

    def __iter__(self) -> Iterator[str]:
        for message, (_, place, count) in sorted(self._kinds.items(), key=lambda item: item[1][0]):
            yield place + (f" and {count - 1:,} more" if count > 1 else "") + (f": {message}" if place else message)


class Origin:
    """Names places in one file, or in the block of it that follows `offset` lines, and gathers its warnings."""

    def __init__(self, name: str, offset: int = 0, block: int = 0, unit: str = "line") -> None:
        self.name, self.offset, self.block, self.unit = name, offset, block, unit
        self.encoding_doubt: str | None = None
        """A warning that the encoding was guessed. It may also be the cause of a refusal."""
        self._lines: dict[str, set[int]] = {}

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {self.offset + line}"

    def refusal(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.at(line)}: {message}")

    def oversize(self, line: int, limit: int) -> UsageError:
        return self.refusal(
            line,
            f"a cell is longer than {limit:,} characters. Look for a quote that is not closed, "
            "or raise --max_cell_length.",
        )

    def warn(self, message: str, line: int | None = None) -> None:
        self._lines.setdefault(message, set()).update(() if line is None else [line])

    def warnings(self) -> Warnings:
        found = Warnings()
        if self.encoding_doubt:
            found.note(self.encoding_doubt, (0, self.block, 0), "", 0)
        for turn, (message, lines) in enumerate(self._lines.items()):
            if lines:
                found.note(message, (2, self.block, min(lines)), self.at(min(lines)), len(lines))
            else:
                found.note(message, (1, self.block, turn), self.name, 0)
        return found

    @contextmanager
    def doubting(self) -> Iterator[None]:
        """Add the doubt about the encoding to a refusal."""
        try:
            yield
        except UsageError as error:
            if self.encoding_doubt:
                raise UsageError(f"{error} {self.encoding_doubt}") from None
            raise


@dataclass(frozen=True)
class Table:
    """A manifest whose form is known."""

    names: Sequence[str]
    records: Callable[[Collection[int]], Iterator[Record]]
    """Goes through the rows afresh. Columns other than the given ones may be left empty."""
    delimiter: str | None = None
    """None for JSON and Parquet."""
