"""Reads a manifest with one JSON object a line."""

import json
import re
from itertools import islice
from typing import Any

from clipshard.manifest.json_values import DECODER, ObjectTable, TooDeep, unambiguous
from clipshard.manifest.table import Origin, RowProblem, Table
from clipshard.settings.manifest import ManifestSettings


def has_object_lines(text: str) -> bool:
    """Tell JSON Lines from one JSON value that takes several lines. The first line may be a faulty one."""
    lines = [line[0].strip() for line in islice(re.finditer(r"\S.*", text), 2)]
    if len(lines) < 2 or not lines[0].startswith("{"):
        return False
    return _is_object(lines[0]) or (_is_object(lines[1]) and not lines[0].endswith(tuple("[{:")))


def json_lines_table(text: str, settings: ManifestSettings, origin: Origin) -> Table:
    objects = ObjectTable(settings.max_cell_length, origin)
    for line, content in enumerate(text.split("\n"), 1):
        content = content.strip().lstrip("\ufeff")
        if not content or content.startswith(("#", "//")):
            continue
        try:
            objects.add(line, unambiguous(_members(content)))
        except RowProblem as problem:
            objects.add_problem(line, problem)
    return objects.table()


def _is_object(content: str) -> bool:
    try:
        _members(content)
    except RowProblem:
        return False
    return True


def _members(content: str) -> dict[str, Any]:
    try:
        value = DECODER.decode(content)
    except json.JSONDecodeError as error:
        raise RowProblem(f"this is not valid JSON: {error.msg} (character {error.colno}).") from None
    except RecursionError:
        raise TooDeep from None
    if not isinstance(value, dict):
        raise RowProblem("this is not a JSON object.")
    return value
