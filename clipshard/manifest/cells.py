"""Splits lines of delimited text into cells, and tells what to do about quotes that don't pair up."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from clipshard.errors import UsageError
from clipshard.manifest.table import Origin

DELIMITERS = (",", ";", "\t", "|")

_BLANKS = re.compile(r"[ \t]+")


class OpenQuote(UsageError):
    """The text ends inside a quoted cell."""


def split_plainly(line: str, delimiter: str) -> list[str]:
    """Return a line's cells, taking no notice of quotes."""
    cells = _BLANKS.split(line.strip()) if delimiter == " " else line.split(delimiter)
    return list(map(str.strip, cells))


def split_loosely(line: str, delimiter: str) -> list[str]:
    """Return the likeliest cells of one line. This is for guessing at a file's form, not for its data."""
    if '"' not in line:
        return split_plainly(line, delimiter)
    try:
        cells = next(csv.reader([_tidy(line, delimiter)], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return split_plainly(line, delimiter)
    return list(map(str.strip, cells))


def split_quoted(
    lines: Sequence[str], first: int, delimiter: str, limit: int, origin: Origin
) -> tuple[list[str] | None, int]:
    """Return the cells of the record that starts at `lines[first]`, and how many lines it takes.

    The cells are None if the record is one line whose quotes make no sense.
    """
    if len(lines[first]) <= limit:
        try:
            return list(map(str.strip, next(csv.reader((_tidy(lines[first], delimiter),), _strict(delimiter))))), 1
        except csv.Error:
            pass  # It goes on in the next line, or is at fault.
    return _split_lines(lines, first, delimiter, limit, origin)


@cache
def _strict(delimiter: str) -> Any:
    """Return a ready dialect. Making one costs more than reading a line."""
    return csv.reader((), delimiter=delimiter, skipinitialspace=True, strict=True).dialect


def _split_lines(
    lines: Sequence[str], first: int, delimiter: str, limit: int, origin: Origin
) -> tuple[list[str] | None, int]:
    def following() -> Iterator[str]:
        yield _tidy(lines[first], delimiter) + "\n"
        for index in range(first + 1, len(lines)):
            yield lines[index] + "\n"

    # The csv module's limit belongs to the whole process, so it is only borrowed.
    usual_limit = csv.field_size_limit(limit)
    try:
        reader = csv.reader(following(), _strict(delimiter))
        try:
            return list(map(str.strip, next(reader))), reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                raise origin.oversize(first + 1, limit) from None
            taken = 0
            if "end of data" not in str(error):
                cells, taken = _split_padded(following(), delimiter)
                if cells is not None or taken == reader.line_num == 1:
                    return cells, taken
            raise (OpenQuote if first + max(reader.line_num, taken) >= len(lines) else UsageError)(
                f"{origin.at(first + 1)}: a quote opens here and is not closed, so the rows after it can't be told "
                'apart. Close it, and write a quote inside a quoted cell as "".'
            ) from None
    finally:
        csv.field_size_limit(usual_limit)


def _split_padded(lines: Iterator[str], delimiter: str) -> tuple[list[str] | None, int]:
    """Try again without blanks after closing quotes, which files with aligned columns have."""
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
    trimmed = (padding.sub('"', line) for line in lines)
    reader = csv.reader(trimmed, _strict(delimiter))
    try:
        return list(map(str.strip, next(reader))), reader.line_num
    except csv.Error:
        return None, reader.line_num


def _tidy(line: str, delimiter: str) -> str:
    return line.strip().replace("\t", " ") if delimiter == " " else line
