"""Which features a build has, and the fingerprint by which each clip's part is known to be current."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import xxhash

from clipshard.dataset.entries import SCHEMA
from clipshard.errors import UsageError
from clipshard.features.base import Feature
from clipshard.features.batching import Batcher
from clipshard.features.options import options_of
from clipshard.records import keys
from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip, Part


@dataclass(frozen=True)
class PlannedFeature:
    feature: Feature
    names: tuple[str, ...]
    """Of its fields."""
    identity: str
    description: tuple[Any, ...]
    """What `identity` is a hash of."""
    is_forced: bool
    """Whether `recompute` has it computed again, so that only this build's parts are current."""
    codec: str | None = None
    """Set by a layout that stores the feature in its own way."""

    @classmethod
    def of(cls, feature: Feature, settings: Settings, has_frames: bool, codec: str | None = None) -> "PlannedFeature":
        """Raise UsageError if the feature's model or function can't be loaded."""
        names = feature.field_names(has_frames, settings.decode_audio)
        if feature.key and names != (feature.name,):
            raise UsageError(f"The feature {feature.name} gives several values, so it can't have a `key`.")
        feature, kind = feature.pinned(), type(feature)
        options = {name: getattr(feature, name) for name, option in options_of(kind).items() if option.decides_values}
        inputs = feature.reads_frames and has_frames, settings.sound_settings if feature.reads_sound else None
        description = kind.__name__, options, feature.revision(), inputs, codec
        return cls(feature, names, hashed(description), description, feature.name in settings.recompute, codec)

    @property
    def name(self) -> str:
        return self.feature.name

    @cached_property
    def batcher(self) -> Batcher:
        return Batcher(self.feature)

    def fingerprint(self, clip: Clip) -> str:
        return with_inputs(self.identity, self.feature.row_inputs(clip.row, clip.id))


def with_inputs(identity: str, inputs: object) -> str:
    return identity if inputs is None else hashed([identity, inputs])


def hashed(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def current_parts(clip: Clip, features: Iterable[PlannedFeature]) -> tuple[Part, ...]:
    """Return those of a clip's parts that this build would compute just so."""
    wanted = {each.name: each for each in features}
    return tuple(
        part
        for part in clip.parts
        if (each := wanted.get(part.name))
        and each.fingerprint(clip) == part.fingerprint
        and (part.computed or not each.is_forced)
    )


def check_names(features: Sequence[PlannedFeature], columns: Sequence[str]) -> None:
    """Refuse names and keys that clash with each other, with the manifest's columns, or with clipshard's own."""
    names = (name for each in features for name in {each.name, *each.names})
    if clash := _first_clash(names, {*keys.ITEM_KEYS, *SCHEMA.names, *columns}):
        raise UsageError(f"The feature name {clash!r} is taken. Give that feature another `name`.")
    record_keys = (key for each in features for name in each.names for key in each.feature.record_keys(name))
    if clash := _first_clash(record_keys, {*keys.ALL, *columns}):
        raise UsageError(f"The record key {clash!r} is taken. Give that feature another `key`.")


def _first_clash(wanted: Iterable[str], taken: set[str]) -> str | None:
    return min((word for word, count in Counter(wanted).items() if count > 1 or word in taken), default=None)
