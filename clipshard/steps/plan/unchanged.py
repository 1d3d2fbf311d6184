"""Finds the videos of which nothing has changed, so that a rebuild's cost follows what has.

An entry's `stamp` is a hash of all that `decide` was given for it, but for the file's version, which it has as well.
If every row of a video has entries with its stamp and that version, `decide` would keep them all, and is not asked.
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from operator import attrgetter

import xxhash

from clipshard.dataset.entries import Line, getter
from clipshard.errors import VideoError
from clipshard.manifest.locate import find
from clipshard.records.rows import Row
from clipshard.settings import SPECS, Settings, plain
from clipshard.settings.field import specs
from clipshard.settings.links import LinkSettings
from clipshard.settings.run import LimitSettings, RunSettings
from clipshard.steps.plan.recipe import Recipe

_PLACING = ("number", "position", "location", "root", "_paired")
_said = attrgetter(*(each.name for each in dataclasses.fields(Row) if each.name not in _PLACING))
_known = getter("stamp", "segments", "source_version")


class Stamper:
    def __init__(self, recipe: Recipe, labels: Mapping[str, int]) -> None:
        settings, self._rules, self._labels = recipe.settings, recipe.rules, labels
        deciding = SPECS.keys() - {*specs(RunSettings), *specs(LinkSettings), *specs(LimitSettings), "recompute"}
        values = {name: plain(getattr(settings, name)) for name in deciding}
        about = version("clipshard"), recipe.media_fingerprint, [each.identity for each in recipe.features], values
        self._seed = xxhash.xxh3_64_intdigest(json.dumps(about, sort_keys=True, default=str).encode())
        # Subtitles and the list of duplicates are files that may have changed by themselves.
        self._is_off = bool(settings.subtitles or settings.drop_duplicates)

    def __call__(self, row: Row) -> int:
        """Return the stamp of a row as the list has it, or 0 if it must go to `decide` in every build."""
        if self._is_off or row.problem is not None or (row.numbers and self._rules.of_row(row)):
            return 0
        said = ascii((_said(row), [self._labels[name] for name in row.all_labels]))
        return xxhash.xxh3_64_intdigest(said.encode(), self._seed) >> 1


def may_be_unchanged(stamps: Sequence[int], lines: Sequence[Line]) -> str | None:
    """Return the file's version if a video's entries are just those of rows with these stamps, and all are there."""
    left, versions = dict.fromkeys(stamps, -1), set()
    for stamp, segments, made_from in map(_known, lines):
        if not stamp or stamp not in left:
            return None
        left[stamp] = (left[stamp] if left[stamp] >= 0 else segments or 1) - 1
        versions.add(made_from)
    return versions.pop() if len(versions) == 1 and not any(left.values()) else None


def has_version(location: str, expected: str, settings: Settings) -> bool:
    try:
        return find(location, settings)[1] == expected
    except VideoError:
        return False
