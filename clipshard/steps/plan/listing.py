"""Makes a manifest's rows ready to build: located, numbered and in order."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import xxhash

from clipshard.dataset.labels import require_labels
from clipshard.links.locations import under
from clipshard.manifest.label_map import read_label_map
from clipshard.records.rows import AnnotatedSpan, Box, Row
from clipshard.settings import Settings

_Labelled = TypeVar("_Labelled", AnnotatedSpan, Box)


def label_names(rows: Sequence[Row]) -> set[str]:
    """Return the classes of the usable rows, of their segments and of their boxes, which are all numbered together."""
    return {name for row in rows if row.problem is None for name in row.all_labels}


def fixed_labels(names: set[str], settings: Settings) -> dict[str, int] | None:
    """Return the label map, if there is one, once it is known to have all of `names`."""
    if not settings.label_map:
        return None
    label_map = read_label_map(settings.label_map, settings.encoding).numbers
    require_labels(names, label_map, settings.label_map)
    return label_map


def shuffle_key(seed: int, name: str) -> bytes:
    """Return a place in a random order that no version of Python or NumPy can change."""
    return xxhash.xxh3_128_digest(f"{seed}:{name}".encode(errors="surrogatepass"))


def ready_rows(rows: Sequence[Row], settings: Settings, root: str, labels: Mapping[str, int]) -> Iterator[Row]:
    if settings.shuffle_csv:
        rows = sorted(rows, key=lambda row: shuffle_key(settings.seed, f"row {row.id}"))
    # Neighbouring rows mostly share their video, and all share few labels.
    located = lru_cache(maxsize=64)(under(root))
    numbered = lru_cache(maxsize=2**16)(lambda names: tuple(labels[name] for name in names))
    for position, row in enumerate(rows[: settings.limit]):
        usable = row.problem is None
        yield dataclasses.replace(
            row,
            location=located(row.location),
            root=root,
            position=position,
            label_numbers=numbered(row.labels) if usable else (),
            segments=_numbered(row.segments, labels) if row.segments and usable else (),
            boxes=_numbered(row.boxes, labels) if row.boxes and usable else (),
        )


def _numbered(annotations: tuple[_Labelled, ...], labels: Mapping[str, int]) -> tuple[_Labelled, ...]:
    return tuple(
        [dataclasses.replace(each, label_number=labels[each.label]) if each.label else each for each in annotations]
    )
