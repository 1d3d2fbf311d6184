"""Makes a manifest's rows ready to build: located, and with their labels numbered."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from clipshard.dataset.labels import require_labels
from clipshard.links.locations import under
from clipshard.manifest.label_map import read_label_map
from clipshard.records.rows import AnnotatedSpan, Box, Row
from clipshard.settings import Settings

_Labelled = TypeVar("_Labelled", AnnotatedSpan, Box)


def fixed_labels(names: set[str], settings: Settings) -> dict[str, int] | None:
    """Return the label map, if there is one, once it is known to have all of `names`."""
    if not settings.label_map:
        return None
    label_map = read_label_map(settings.label_map, settings.encoding).numbers
    require_labels(names, label_map, settings.label_map)
    return label_map


def row_finisher(root: str, labels: Mapping[str, int]) -> Callable[[Row, Mapping[str, Any]], Row]:
    """Return the function that takes what `placed_rows` yields."""
    # Neighbouring rows mostly share their video, and all share few labels.
    located = lru_cache(maxsize=64)(under(root))
    numbered = lru_cache(maxsize=2**16)(lambda names: tuple(labels[name] for name in names))

    def finished(row: Row, changes: Mapping[str, Any]) -> Row:
        usable = row.problem is None
        return dataclasses.replace(
            row,
            **changes,
            location=located(row.location),
            root=root,
            label_numbers=numbered(row.labels) if usable else (),
            segments=_numbered(row.segments, labels) if row.segments and usable else (),
            boxes=_numbered(row.boxes, labels) if row.boxes and usable else (),
        )

    return finished


def _numbered(annotations: tuple[_Labelled, ...], labels: Mapping[str, int]) -> tuple[_Labelled, ...]:
    return tuple(
        [dataclasses.replace(each, label_number=labels[each.label]) if each.label else each for each in annotations]
    )
