"""Finds the duplicates that a build must not drop, because the clip that each went for will not be in the dataset.

The launcher does this, and reads the whole manifest for it. So the build that takes a clip out, or finds its video
changed, is the one that brings its copy back.
"""

import dataclasses
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import compress

from clipshard import storage
from clipshard.curation.duplicates.list_file import Member, read_members
from clipshard.curation.duplicates.verdicts import Found, Verdicts, dropped_duplicates, holders
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split, all_splits
from clipshard.errors import DatasetError, VideoError, log
from clipshard.links.locations import under
from clipshard.manifest.locate import find
from clipshard.records.annotations.clip import within
from clipshard.records.rows import Conversation, Row
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.recipe import Recipe
from clipshard.storage.threads import parallel_map
from clipshard.text import counted


def with_lapsed_verdicts(recipe: Recipe, rows: Iterable[Row]) -> Recipe:
    """Return the recipe with rules that know which lines of the list of duplicates don't apply to these rows."""
    paths = recipe.rules.duplicates_of
    members = read_members(paths.duplicates) if paths else []
    if not (paths and any(member.split == paths.split and not member.keep for member in members)):
        return recipe
    splits, unknown = _open_splits(paths)
    verdicts = Verdicts(members, splits)
    drops = [
        (member, keys)
        for group in verdicts.groups
        for member, keys in holders(group)
        # A clip that has changed is let back in by its stamp.
        if keys and member.split == paths.split and member.key in verdicts.clips
    ]
    own = {key: found for key, found in verdicts.clips.items() if found.split.paths.split == paths.split}
    wanted = {found.entry.row_id for found in own.values()}
    by_id = {row.id: row for row in rows if row.id in wanted}
    listed = {key: by_id[found.entry.row_id] for key, found in own.items() if found.entry.row_id in by_id}
    needed = {key for _, keys in drops for key in keys}
    there = (verdicts.clips.keys() - own.keys()) | {member.key for member in members if member.split in unknown}
    there |= _staying({key: (listed[key], own[key]) for key in needed & listed.keys()}, recipe)

    def goes_for(member: Member, key: str) -> bool:
        if key not in there or key != member.copy_of or not {key, member.key} <= listed.keys():
            return key in there
        return _said(listed[key], own[key]) == _said(listed[member.key], own[member.key])

    lapsed = frozenset(member.key for member, keys in drops if not any(goes_for(member, key) for key in keys))
    if lapsed:
        log.warning(
            "%s marks %s that this build keeps, because what each was a copy of has changed or is gone. "
            "Run `clipshard duplicates` again.",
            paths.duplicates,
            counted(len(lapsed), "clip"),
        )
    return dataclasses.replace(recipe, rules=dataclasses.replace(recipe.rules, lapsed=lapsed))


def _open_splits(paths: SplitPaths) -> tuple[list[Split], set[str]]:
    """Also return those that can't be read just now. Their clips count as there, so that no leak comes back."""
    found, splits = all_splits(paths.output), []
    for split in (each for each in found.values() if isinstance(each, Split)):
        with suppress(DatasetError):
            deque(split.tables(), maxlen=0)
            dropped_duplicates(split)
            splits.append(split)
    return splits, found.keys() - {split.paths.split for split in splits}


def _staying(clips: Mapping[str, tuple[Row, Found]], recipe: Recipe) -> set[str]:
    """Return the keys of those of the split's clips that this build will publish as they are."""
    located = under(recipe.settings.video_root_path or "")
    locations = {key: located(row.location) for key, (row, _) in clips.items()}

    def is_unchanged(key: str) -> bool:
        row, (_, entry) = clips[key]
        if (row.video_path, row.start_us, row.end_us) != (entry.source, entry.row_start_us, entry.row_end_us):
            return False
        try:
            return row.problem is None and find(locations[key], recipe.settings)[1] == entry.source_version
        except VideoError:
            return not entry.dropped_by  # A record outlives its video.

    remote = next(filter(storage.scheme, locations.values()), "")
    keys = list(compress(clips, parallel_map(is_unchanged, clips, remote)))
    published = [
        Clip.published(row, entry, None, recipe.format, split.description.fields)
        for row, (split, entry) in (clips[key] for key in keys)
    ]
    rules = dataclasses.replace(recipe.rules, duplicates_of=None)
    return {key for key, clip in zip(keys, published, strict=True) if not (rules.unknown(clip) or rules.of_clip(clip))}


def _said(row: Row, found: Found) -> tuple[set[str], set[str], set[Conversation]]:
    own = within(row, found.entry.facts)
    return set(own.labels), set(own.captions), set(own.conversations)
