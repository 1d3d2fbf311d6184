"""Reaches the values inside cells: lists that are written as text, and members such as `annotations.label`."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from clipshard.manifest.columns import named_columns, place_of
from clipshard.manifest.json_values import DECODER, as_cell
from clipshard.manifest.paths import quoted
from clipshard.manifest.table import ListCell, ObjectCell, Origin, Record, RowProblem, Table, column_key
from clipshard.settings.manifest import ManifestSettings

_TEXT = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
_NUMPY = re.compile(
    rf"""(?P<value>{_TEXT}|[\d.\])}}]|nan|None)(?P<gap>\s++(?=[-\d.'"\[{{naN]))?
    | (?:np\.\w++|array)(?=\()
    | ,\s*+dtype=[\w<>'|]++""",
    re.DOTALL | re.VERBOSE,
)
_OPENS_TEXTS = re.compile(r"""[\[(](?:[\s\[,]|None|null|nan|(?:np\.str_|array)\()*+(['"]|\]$)""")
_BETWEEN_TEXTS = re.compile(r"""['"](,\s*|\s+)['"]""")


def parsed_list(cell: str, name: str) -> str:
    """Return a cell that starts with a bracket as the list that JSON, Python or NumPy means. Others stay as is."""
    if type(cell) is not str or not cell.startswith(("[", "(")):
        return cell
    try:
        found = as_cell(literal(cell))
        found.encode()
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        found = ""
    if not isinstance(found, ListCell):
        raise RowProblem(f"{name} {quoted(cell)} is not a list. Write one as [2, 13] or ['plate', 'cup'].")
    return ListCell(cell, found.items)


def literal(text: str) -> Any:
    """Return the value that JSON, Python or NumPy has written as this text."""
    try:
        return DECODER.decode(text)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # Python warns of a backslash that escapes nothing.
            return ast.literal_eval(_NUMPY.sub(_as_python, text))


def _as_python(token: re.Match[str]) -> str:
    """NumPy prints `['a' 'b']`, `nan`, `np.float64(0.5)` and `array(['a'], dtype=object)`."""
    return {"nan": "None", None: ""}.get(token["value"], token["value"]) + ("," if token["gap"] else "")


def perhaps_list(cell: str, name: str) -> str:
    """Like `parsed_list`, but a cell such as `[Music] plays` is text. A list of texts that is broken is not."""
    try:
        return parsed_list(cell, name)
    except RowProblem:
        if _OPENS_TEXTS.match(cell) and _BETWEEN_TEXTS.search(cell):
            raise
        return cell


def perhaps_texts(cell: str, name: str) -> str:
    """Like `perhaps_list`, but only for texts in quotes: `(25, 32)` and `[1]` may well be a label or a caption."""
    return perhaps_list(cell, name) if _OPENS_TEXTS.match(cell) else cell


def as_one_text(text: str) -> str:
    """Return a cell that `perhaps_texts` takes for this text alone, even if it looks like a list."""
    return json.dumps([text], ensure_ascii=False) if _OPENS_TEXTS.match(text) else text


def with_nested_values(table: Table, settings: ManifestSettings, origin: Origin, known: Sequence[str] = ()) -> Table:
    """Return the table with its `list_columns` parsed, and with a column for each member that the settings name.

    It also has the `optional_columns` that it lacked, empty, and the columns that other blocks have made `known`.
    """
    inner = [name for name in named_columns(settings) if "." in name and place_of(name, table.names, origin) is None]
    outers = [*settings.list_columns, *(name.partition(".")[0] for name in inner)]
    lists = {place for name in outers if (place := place_of(name, table.names, origin)) is not None}
    absent: list[str] = []
    members: dict[str, tuple[int, list[str]]] = {}

    def records(used: Collection[int]) -> Iterator[Record]:
        outer = {place for place in used if place < len(table.names)} | {place for place, _ in members.values()}
        for line, cells, problem in table.records(sorted(outer)):
            cells = cells[: len(table.names)]
            try:
                for place in lists & outer:
                    cells[place] = parsed_list(cells[place], table.names[place])
            except RowProblem as error:
                problem = problem or str(error)
            cells += [_member(cells[place], path) or "" for place, path in members.values()]
            yield Record(line, cells + [""] * len(absent), problem)

    for name in inner:
        column, *path = name.split(".")
        place = place_of(column, table.names, origin)
        if place is not None and (name in known or _has_member((each.cells[place] for each in records([place])), path)):
            members[name] = place, path
    names = [*table.names, *members]
    keys = set(map(column_key, names))
    absent += [name for name in known if column_key(name) not in keys]
    absent += [name for name in settings.optional_columns if place_of(name, [*names, *absent], origin) is None]
    return Table([*names, *absent], records, table.delimiter) if lists or members or absent else table


def _has_member(cells: Iterator[str], path: Sequence[str]) -> bool:
    """A member that no cell has is a slip in its name, unless the cells are all empty."""
    is_empty = True
    for cell in cells:
        if cell and not (isinstance(cell, ListCell) and not cell.items):
            if _member(cell, path) is not None:
                return True
            is_empty = False
    return is_empty


def _member(cell: str, path: Sequence[str]) -> str | None:
    """Return what lies at `path` inside a cell, or None. In a list, that is the list of each item's member."""
    if not path:
        return cell
    if isinstance(cell, ObjectCell):
        wanted = column_key(path[0])
        found = (value for key, value in cell.members.items() if column_key(key) == wanted)
        inner = cell.members.get(path[0]) or next(found, None)
        return None if inner is None else _member(inner, path[1:])
    if not isinstance(cell, ListCell):
        return None
    items = [_member(item, path) for item in cell.items]
    if items and all(item is None for item in items):
        return None
    values = [item or "" for item in items]
    spelled = (value if isinstance(value, ListCell | ObjectCell) else as_cell([value])[1:-1] for value in values)
    return ListCell(f"[{', '.join(spelled)}]", values)
