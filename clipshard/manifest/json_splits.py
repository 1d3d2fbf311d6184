"""Finds each row's split in a JSON list that keeps the splits apart from the rows, as MSR-VTT does under `videos`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clipshard.manifest.columns import path_columns
from clipshard.manifest.splits import may_name_splits
from clipshard.manifest.table import column_key
from clipshard.settings.manifest import ManifestSettings


def add_splits(rows: Sequence[dict[str, Any]], others: Sequence[Any], settings: ManifestSettings) -> None:
    """Give each row the split of its video, from those of the document's `others` values that describe the videos."""
    links = [column_key(choice) for name in path_columns(settings) for choice in name.split("|")]
    for other in others:
        videos = list(_objects(other))
        for column in filter(may_name_splits, dict.fromkeys(name for video in videos for name in video)):
            if any(_member(row, column_key(column)) is not None for row in rows):
                continue
            for row, split in zip(rows, _looked_up(rows, videos, column, links), strict=False):
                row[column] = split


def _objects(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, dict):
        yield from ({"id": key} | item for key, item in value.items() if isinstance(item, dict))
    elif isinstance(value, list):
        yield from (item for item in value if isinstance(item, dict))


def _looked_up(
    rows: Sequence[Mapping[str, Any]], videos: Sequence[Mapping[str, Any]], column: str, links: Sequence[str]
) -> list[Any]:
    """Return each row's value of `column`, or nothing if none of the rows' `links` tells the videos apart."""
    for link in links:
        for own in (link, "id"):
            values = {_member(video, own): video.get(column) for video in videos}
            if None in values or any(values[_member(video, own)] != video.get(column) for video in videos):
                continue
            found = [values.get(_member(row, link)) for row in rows]
            if any(value is not None for value in found):
                return found
    return []


def _member(members: Mapping[str, Any], key: str) -> str | None:
    return next((value for name, value in members.items() if column_key(name) == key and isinstance(value, str)), None)
