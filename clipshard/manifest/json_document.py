"""Reads a manifest that is one JSON value: an array of rows, an object keyed by video, or either under a key."""

import json
from collections.abc import Iterator
from typing import Any

from clipshard.errors import UsageError
from clipshard.manifest.columns import USUAL_COLUMNS, has_columns, named_columns, telling_columns
from clipshard.manifest.json_splits import add_splits
from clipshard.manifest.json_values import DECODER, ObjectTable, TooDeep, unambiguous
from clipshard.manifest.paths import looks_like_video, some_cells
from clipshard.manifest.split_names import kind_of
from clipshard.manifest.table import Origin, RowProblem, Table, column_key
from clipshard.settings.manifest import ManifestSettings

KEY = "json_key"
"""The column that holds each row's key, in an object that is keyed by video."""
VALUE = "json_value"
"""The column that holds a row which is no object, such as the label in `{"a.mp4": "cat"}`."""

_Entry = tuple[str | None, Any]
"""A row's key, if it has one, and its value."""


def json_document_table(text: str, settings: ManifestSettings, origin: Origin) -> Table:
    try:
        content = DECODER.decode(text)
        under_key, others = _under_key(content, settings.rows_key)
        entries = list(_entries(under_key, settings))
    except json.JSONDecodeError as error:
        raise origin.refusal(error.lineno, f"this is not valid JSON: {error.msg} (character {error.colno}).") from None
    except RecursionError:
        raise UsageError(f"{origin.name}: {TooDeep()}") from None
    except RowProblem as problem:
        raise UsageError(f"{origin.name}: {problem}") from None
    if not entries:
        raise UsageError(f"{origin.name} has no rows. List an object for each video.")
    if others:
        add_splits([value for _, value in entries if isinstance(value, dict)], others, settings)
    origin.unit = "entry"
    objects = ObjectTable(settings.max_cell_length, origin)
    for place, (key, value) in enumerate(entries, 1):
        try:
            objects.add(place, _members(key, value, settings))
        except TooDeep as problem:
            raise origin.refusal(place, str(problem)) from None
        except RowProblem as problem:
            objects.add_problem(place, problem)
    return objects.table()


def _under_key(content: Any, rows_key: str | None) -> tuple[Any, list[Any]]:
    """Return the value that holds the rows, and the values beside it."""
    others: list[Any] = []
    if not rows_key:
        return content, others
    for key in [rows_key] if isinstance(content, dict) and rows_key in content else rows_key.split("."):
        if not isinstance(content, dict) or key not in content:
            found = f"The keys are {some_cells(content)}" if isinstance(content, dict) else "It is no object"
            raise RowProblem(f"there is no key {key!r}. {found}. Check --rows_key.")
        others += [value for name, value in content.items() if name != key]
        content = unambiguous(content)[key]
    return content, others


def _entries(content: Any, settings: ManifestSettings) -> Iterator[_Entry]:
    if isinstance(content, list):
        yield from ((None, value) for value in content)
    elif not isinstance(content, dict):
        raise RowProblem("the rows must be a JSON array, or an object keyed by video.")
    elif has_columns(unambiguous(content), telling_columns(settings)):
        yield from ((None, row) for row in _rows_of_columns(content) or [content])
    elif _is_keyed_by_video(content, settings):
        for key, value in content.items():
            is_rows = isinstance(value, list) and _holds_objects(value)
            yield from ((key, row) for row in (value if is_rows else [value]))
    elif len(holders := [key for key, value in content.items() if _holds_objects(value)]) == 1:
        yield from _entries(content[holders[0]], settings)
    elif len(content) == 1 and _is_collection(only := next(iter(content.values())), _row_keys(settings)):
        yield from _entries(only, settings)
    elif not holders and all(isinstance(value, dict) for value in content.values()):
        yield from content.items()
    else:
        raise RowProblem(
            f"it is not clear where the rows are, among the keys {some_cells(holders or content)}. Name the key that "
            f"holds them with --rows_key. If each key is a video, pass --path_template '{{{KEY}}}.mp4'."
        )


def _rows_of_columns(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the rows of an object that holds a list or an object for each column, as pandas writes by default."""
    if not all(isinstance(column, list | dict) for column in content.values()):
        return []
    columns: list[dict[Any, Any]] = [
        unambiguous(each) if isinstance(each, dict) else dict(enumerate(each)) for each in content.values()
    ]
    if any(column.keys() != columns[0].keys() for column in columns):
        raise RowProblem(f"the columns {some_cells(content)} must each have a value for every row.")
    return [{name: column[index] for name, column in zip(content, columns, strict=True)} for index in columns[0]]


def _is_keyed_by_video(content: dict[str, Any], settings: ManifestSettings) -> bool:
    if any(map(looks_like_video, content)):
        return True
    if KEY in named_columns(settings):
        # A version or a note beside the rows is no video.
        values = [value for value in content.values() if value]
        if settings.rows_key or len({*map(type, values)}) > 1:
            return bool(settings.rows_key)
        objects = {key: value for key, value in content.items() if value and isinstance(value, dict)}
        row_keys = _row_keys(settings)
        groups = [key for key, value in objects.items() if _is_collection(value, row_keys)]
        if len(groups) > 1:
            return not all(map(kind_of, groups))
        # A row has some of its members' names in common with the others.
        return not groups or any(objects[groups[0]].keys() & objects[key] for key in objects if key != groups[0])
    needed = telling_columns(settings)
    return 2 * sum(isinstance(value, dict) and has_columns(value, needed) for value in content.values()) > len(content)


def _row_keys(settings: ManifestSettings) -> set[str]:
    """Return the keys of the columns that a row may have, and of those that they lie inside."""
    names = [*named_columns(settings), *USUAL_COLUMNS]
    return {column_key(part) for name in names for part in (name, name.partition(".")[0])}


def _is_collection(value: Any, row_keys: set[str]) -> bool:
    """Tell whether a value holds rows, and is not one itself."""
    if not isinstance(value, dict):
        return isinstance(value, list)
    if _is_row(value, row_keys):
        return False
    if column_key(VALUE) in row_keys or any(map(looks_like_video, value)):
        return True
    # Under a video's key, a list of objects is its rows.
    rows = [item[0] if isinstance(item, list) and item else item for item in value.values()]
    return _holds_objects(rows) and (len(rows) > 1 or _is_row(rows[0], row_keys) or _is_collection(rows[0], row_keys))


def _is_row(members: dict[str, Any], row_keys: set[str]) -> bool:
    return not row_keys.isdisjoint(map(column_key, members))


def _holds_objects(value: Any) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return 2 * sum(isinstance(item, dict) for item in items) > len(value)


def _members(key: str | None, value: Any, settings: ManifestSettings) -> dict[str, Any]:
    if isinstance(value, dict):
        members = unambiguous(value)
    elif isinstance(value, list) and settings.column_names:
        if len(value) != len(settings.column_names):
            raise RowProblem(f"this row has {len(value)} values, but column_names has {len(settings.column_names)}.")
        members = dict(zip(settings.column_names, value, strict=True))
    else:
        members = {VALUE: value}
    path = value if key is None else key
    if isinstance(path, str) and looks_like_video(path) and not has_columns(members, ["video_path"]):
        members = members | {"video_path": path}
    return members if key is None else {KEY: key} | members
