"""Reads the files in which datasets number their classes."""

import json
import re
from dataclasses import dataclass
from typing import Any

from google.protobuf import text_format

from clipshard.errors import UsageError
from clipshard.links.conceal import conceal_in_prose
from clipshard.manifest.cells import DELIMITERS, split_loosely
from clipshard.manifest.paths import quoted
from clipshard.manifest.table import Origin, column_key
from clipshard.manifest.text_file import decode, read_bytes
from clipshard.records.protos import message_classes

_NUMBER = re.compile(r"\d{1,9}", re.ASCII)
_NAME_COLUMNS = ("mid", "label", "name", "labelname", "classname", "class", "key", "category", "displayname")
_NUMBER_COLUMNS = ("index", "id", "number", "labelid", "classid", "labelindex", "classindex")

_PBTXT = re.compile(r"^[ \t]*+(item|label)\s*+:?\s*+\{", re.MULTILINE)
_PBTXT_MESSAGES = {
    "Class": [("name", "string"), ("display_name", "string"), ("id", "int32[]"), ("label_id", "int32[]")],
    "Classes": [("item", "Class[]"), ("label", "Class[]")],
}

Entry = tuple[int, str, int]
"""Where it stands, the name and the number."""
Entries = tuple[list[Entry], bool]
"""With whether the numbers are those that the file states. Otherwise a manifest's numbers might count from 0 or 1."""
Line = tuple[int, str]


@dataclass(frozen=True)
class LabelMap:
    numbers: dict[str, int]
    """Each label's number, by its name as manifests spell it."""
    names: dict[str, str]
    """The name for each number that the file states, for a manifest that has the numbers in their place."""
    warnings: tuple[str, ...]


def read_label_map(path: str, encoding: str | None = None) -> LabelMap:
    origin = Origin(path)
    text = decode(read_bytes(path, "--label_map"), origin, encoding)
    is_json = path.lower().endswith(".json") or re.match(r'\s*[\[{]\s*"', text)
    numbers: dict[str, int] = {}
    places: dict[str | int, int] = {}
    entries, are_stated = (_from_json if is_json else _from_pbtxt if _PBTXT.search(text) else _from_text)(text, origin)
    for place, name, number in entries:
        if not name:
            raise origin.refusal(place, "the label has no name.")
        for key, shown in ((name, f"the label {quoted(name)}"), (number, "its number")):
            if (earlier := places.setdefault(key, place)) != place:
                raise origin.refusal(place, f"{shown} is given twice, first in {origin.unit} {earlier}.")
        numbers[conceal_in_prose(name)] = number
    if not numbers:
        raise UsageError(f"{path} holds no labels. Write one name a line.")
    are_plain = are_stated and not any(map(_NUMBER.fullmatch, numbers))
    return LabelMap(
        numbers, {str(number): name for name, number in numbers.items() if are_plain}, tuple(origin.warnings())
    )


def _from_pbtxt(text: str, origin: Origin) -> Entries:
    classes = message_classes(_PBTXT_MESSAGES)["Classes"]()
    try:
        text_format.Parse(text, classes, allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        line = error.GetLine() if isinstance(error, text_format.ParseError) else None
        raise origin.refusal(
            line or 1, 'this is not valid as .pbtxt. Write a class as item { name: "cat" id: 1 }.'
        ) from None
    origin.unit, entries = "entry", []
    for place, each in enumerate([*classes.item, *classes.label], 1):
        if len(ids := [*each.id, *each.label_id]) != 1 or ids[0] < 0:
            raise origin.refusal(place, "a class needs one id, of 0 or more.")
        entries.append((place, each.name or each.display_name, ids[0]))
    return entries, True


def _from_json(text: str, origin: Origin) -> Entries:
    try:
        content = json.loads(text, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise origin.refusal(error.lineno, f"this is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        content = None
    origin.unit = "entry"
    pairs: list[tuple[Any, Any]]
    if isinstance(content, list):
        pairs = [(name, number) for number, name in enumerate(content)]
    elif not isinstance(content, tuple):
        raise UsageError(f"{origin.name} must hold a list of names, or an object of names and numbers.")
    elif all(_NUMBER.fullmatch(key) and isinstance(value, str) for key, value in content):
        if all(_NUMBER.fullmatch(value) for _, value in content) and any(a != b for a, b in content):
            raise UsageError(f"{origin.name}: either side could be the names. Take the quotes off the numbers.")
        pairs = [(name, number) for number, name in content]
    else:
        pairs = list(content)
    for place, (name, number) in enumerate(pairs, 1):
        if type(name) not in (str, int) or not _NUMBER.fullmatch(str(number)):
            raise origin.refusal(place, "this must be a name with a whole number of 0 or more.")
    entries = [(place, str(name).strip(), int(number)) for place, (name, number) in enumerate(pairs, 1)]
    return entries, isinstance(content, tuple)


def _from_text(text: str, origin: Origin) -> Entries:
    numbered = enumerate((line.strip() for line in text.split("\n")), 1)
    kept = [(place, line) for place, line in numbered if not re.match(r"# |#$|sep=.?$", line)]
    lines = [(place, line) for place, line in kept if line.strip(",;")]
    if not lines:
        return [], False
    for delimiter in DELIMITERS:
        if entries := _from_columns(lines, delimiter, origin):
            return entries, True
    if spaced := _from_spaced(lines, origin):
        return spaced
    for place, line in kept:
        if not line and lines[0][0] < place < lines[-1][0]:
            raise origin.refusal(place, "an empty line leaves the numbers after it in doubt. Take it out.")
    if column_key(lines[0][1]).removesuffix("s") in _NAME_COLUMNS or column_key(lines[0][1]) == "class":
        raise origin.refusal(
            lines[0][0],
            f"{quoted(lines[0][1])} could be a header or class 0. Take it out, or number the lines from 0.",
        )
    return [(place, _unquoted(line), number) for number, (place, line) in enumerate(lines)], False


def _from_columns(lines: list[Line], delimiter: str, origin: Origin) -> list[Entry]:
    # pandas and spreadsheets write 3 as 3.0 in a column that once had a gap.
    rows = [
        (place, [re.sub(r"^(\d+)\.0+$", r"\1", cell) for cell in split_loosely(line, delimiter)])
        for place, line in lines
    ]
    headers = (index for index, (_, cells) in enumerate(rows[:5]) if _is_header(cells))
    top = next(headers, 0)
    rows, lines = rows[top:], lines[top:]
    if len(rows[0][1]) < 2:
        return []
    keys = [column_key(cell) for cell in rows[0][1]]
    name = next((keys.index(key) for key in _NAME_COLUMNS if key in keys), None)
    number = next((keys.index(key) for key in _NUMBER_COLUMNS if key in keys), None)
    if not any(map(_NUMBER.fullmatch, rows[0][1])):
        rows = rows[1:]
    counts = [
        sum(bool(_NUMBER.fullmatch(cells[column])) for _, cells in rows if column < len(cells))
        for column in range(len(keys))
    ]
    numeric = [column for column, count in enumerate(counts) if 2 * count > len(rows)]
    if len(rows) == len(lines):
        name = number = None
    if number not in numeric:
        # A column with no name is pandas' index, which any other column of numbers beats.
        numeric = [column for column in numeric if keys[column]] or numeric
        numeric = [column for column in numeric if column != name] or numeric
        if len(numeric) > 1:
            raise origin.refusal(lines[0][0], "several columns hold numbers. Head them `index` and `name`.")
        number = numeric[0] if numeric else None
    if number is None:
        return []
    if name is None or name == number:
        name = next((column for column, key in enumerate(keys) if key and column != number), 0)
    for place, cells in rows:
        if len(cells) != len(keys) or not _NUMBER.fullmatch(cells[number]):
            raise origin.refusal(place, f"this must be {len(keys)} cells, with a whole number in cell {number + 1}.")
    return [(place, cells[name], int(cells[number])) for place, cells in rows]


def _is_header(cells: list[str]) -> bool:
    keys = set(map(column_key, cells))
    return not keys.isdisjoint(_NAME_COLUMNS) and not keys.isdisjoint(_NUMBER_COLUMNS)


def _from_spaced(lines: list[Line], origin: Origin) -> Entries | None:
    for pattern in (r"(?P<number>\d{1,9}):?\s+(?P<name>.+)", r"(?P<name>.*[^\s:]):?\s+(?P<number>\d{1,9})"):
        matches = [(place, re.fullmatch(pattern, line, re.ASCII)) for place, line in lines]
        entries = [(place, _unquoted(found["name"]), int(found["number"])) for place, found in matches if found]
        # `level 1`, `level 2` are whole names, and so is a lone `3 point shot`.
        if 2 * len(entries) <= len(lines) or 2 * len({name for _, name, _ in entries}) <= len(entries):
            continue
        for place, found in matches:
            if not found:
                raise origin.refusal(place, "most lines have a number and a name, and this one does not.")
        # UCF101's classInd.txt counts from 1, and readers would take its last number as out of range.
        from_one = pattern.startswith("(?P<number>") and {e[2] for e in entries} == set(range(1, len(lines) + 1))
        return [(place, name, number - from_one) for place, name, number in entries], not from_one
    return None


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if len(name) > 1 and name[0] == name[-1] == '"' else name
