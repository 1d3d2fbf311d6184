"""How one build makes its clips: its settings, with all that follows from them decided once."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from clipshard.curation.condition import parse_condition
from clipshard.dataset.entries import SCHEMA
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import UsageError
from clipshard.features.base import Feature
from clipshard.features.choose import make_feature
from clipshard.features.python import Python
from clipshard.features.quality import Quality
from clipshard.records.annotations.fields import declared_fields
from clipshard.records.fields import Field
from clipshard.records.layouts import audioset
from clipshard.records.record_format import RecordFormat
from clipshard.settings import Settings
from clipshard.settings.accelerator import Accelerator
from clipshard.settings.config import nearest
from clipshard.settings.features import MEDIA
from clipshard.settings.functions import UserFunction
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature, check_names
from clipshard.steps.plan.rules import FACT_NAMES, Rules


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    format: RecordFormat
    media_fingerprint: str
    features: tuple[PlannedFeature, ...]
    """In the order in which they are computed: first those that `keep` names, the cheapest first."""
    rules: Rules
    decodes_frames: bool
    """False if only the sound is wanted, so that a source may be a sound file."""

    @classmethod
    def of(cls, settings: Settings, paths: SplitPaths | None = None) -> "Recipe":
        """Raise UsageError for a feature, a function or a rule that can't work."""
        settings = _with_pinned_transform(settings)
        clauses = parse_condition(settings.keep) if settings.keep else ()
        named = list(dict.fromkeys(name for clause in clauses for name in clause.names))
        features = _with_quality([make_feature(options) for options in settings.features], named, settings)
        if not settings.decode_audio and any(feature.needs_sound for feature in features):
            settings = dataclasses.replace(settings, decode_audio=True, audio_format="none")
        format = RecordFormat.of(vars(settings))
        if not (format.stores_frames or features or (settings.decode_audio and format.stores_sound)):
            raise UsageError("These settings store no frames, no sound and no features. Set decode_audio or features.")
        has_frames = decodes_frames(vars(settings), format, features)
        planned = _planned(features, settings, has_frames)
        check_names(planned, [*settings.context_columns, *settings.number_columns])
        _check_columns(settings)
        _check_recompute(settings.recompute, [each.name for each in planned])
        _check_condition(named, planned, settings)
        planned = tuple(sorted(planned, key=partial(_turn, named)))
        rules = Rules.of(settings, clauses, planned, paths)
        return cls(settings, format, settings.media_fingerprint(), planned, rules, has_frames)

    @property
    def fields(self) -> list[Field]:
        """Those that come from the manifest."""
        return declared_fields(self.settings)

    @property
    def resource_hints(self) -> dict[str, str]:
        """For the step that computes features."""
        wants_gpu = self.settings.accelerator or any(each.feature.wants_gpu for each in self.features)
        return {"accelerator": Accelerator.of(self.settings.accelerator).hint} if wants_gpu else {}

    @property
    def functions(self) -> list[UserFunction]:
        features = (each.feature.function for each in self.features if isinstance(each.feature, Python))
        return list(filter(None, [self.settings.frame_transform, *features]))

    @property
    def forces_media(self) -> bool:
        """Whether `recompute` has every clip decoded again."""
        return MEDIA in self.settings.recompute

    def is_forced(self, planned: PlannedFeature) -> bool:
        """Tell whether what earlier builds staged of a feature is out of date, whatever its fingerprint."""
        return planned.is_forced or self.forces_media

    @cached_property
    def computes_while_decoding(self) -> bool:
        """Whether features read frames or sound that exist only on the machine that decodes them."""
        return any(map(self.needs_source, self.features))

    def lacking(self, clip: Clip) -> list[PlannedFeature]:
        there = {part.name for part in clip.parts}
        return [each for each in self.features if each.name not in there]

    def needs_source(self, planned: PlannedFeature) -> bool:
        """Tell whether a feature reads frames or sound that records leave out, so that it takes a decoding."""
        return reads_unstored(planned.feature, self.format, self.decodes_frames, self.settings.decode_audio)


def reads_unstored(feature: Feature, format: RecordFormat, has_frames: bool, has_sound: bool) -> bool:
    """`has_frames` and `has_sound` say what the build decodes."""
    return (feature.reads_frames and has_frames and not format.stores_frames) or (
        feature.reads_sound and has_sound and not format.stores_sound
    )


def decodes_frames(settings: Mapping[str, Any], format: RecordFormat, features: Sequence[Feature]) -> bool:
    """Take `vars(Settings)`, or a description's settings. Boxes, and so their labels, need frames to lie on."""
    is_wanted = any(each.needs_frames for each in features) or any(
        map(settings.get, ("frame_transform", "box_columns", "frame_counts"))
    )
    return format.stores_frames or is_wanted or not settings["decode_audio"]


def _with_pinned_transform(settings: Settings) -> Settings:
    if not settings.frame_transform:
        return settings
    function = settings.frame_transform.pinned()
    if settings.box_columns and not function.found.takes_clip:
        raise UsageError(
            "Boxes can't follow what frame_transform does to the picture. Unset it or box_columns, "
            f"or give {function} a second parameter if the boxes are meant for it."
        )
    return dataclasses.replace(settings, frame_transform=function)


def _check_recompute(names: Sequence[str], features: list[str]) -> None:
    known = [MEDIA, *features]
    if unknown := [name for name in names if name not in known]:
        raise UsageError(
            f"recompute names {unknown[0]!r}, which this build does not make.{nearest(unknown[0], known)} "
            f"The names are: {', '.join(known)}."
        )


def _with_quality(features: list[Feature], named: list[str], settings: Settings) -> list[Feature]:
    """Add the `quality` feature, or its extra scores, if `keep` names such a score and nothing else gives that."""
    if not named:
        return features
    given = {*settings.number_columns, *(name for feature in features for name in feature.field_names(True, True))}
    quality = next((each for each in features if isinstance(each, Quality)), Quality(name="quality"))
    extra = dataclasses.replace(quality, extra=True)
    if not (wanted := (set(named) - given) & set(extra.field_names(True, True))):
        return features
    others = [each for each in features if each is not quality]
    return [*others, quality if wanted <= set(quality.field_names(True, True)) else extra]


def _planned(features: list[Feature], settings: Settings, has_frames: bool) -> tuple[PlannedFeature, ...]:
    embedding = _audioset_feature(features, settings) if settings.layout == "audioset" else None
    return tuple(
        PlannedFeature.of(dataclasses.replace(each, key=audioset.EMBEDDING), settings, has_frames, "audioset")
        if each is embedding
        else PlannedFeature.of(each, settings, has_frames)
        for each in sorted(features, key=lambda feature: feature.name)
    )


def _turn(named: list[str], planned: PlannedFeature) -> tuple[bool, int, int]:
    """Of two that cost alike, the one that `keep` names first comes first."""
    places = [named.index(name) for name in planned.names if name in named]
    return not places, planned.feature.cost, min(places, default=0)


def _audioset_feature(features: list[Feature], settings: Settings) -> Feature:
    found = [feature for feature in features if feature.may_give_a_vector_a_second(settings)]
    if len(found) != 1:
        raise UsageError(
            "layout: audioset needs exactly one feature with a vector a second, such as audio_embedding, "
            f"and this build has {len(found)}."
        )
    return found[0]


def _check_columns(settings: Settings) -> None:
    columns = {*settings.context_columns, *settings.number_columns}
    if settings.layout == "audioset" and (taken := sorted(columns.intersection(audioset.KEYS))):
        raise UsageError(f"The column {taken[0]!r} has the name of a key of layout: audioset. Rename the column.")
    if clash := [name for name in settings.number_columns if name in (*SCHEMA.names, "seconds", "split")]:
        raise UsageError(f"number_columns names {clash[0]!r}, which the index has for its own use. Write {clash[0]}_.")


def _check_condition(named: list[str], features: tuple[PlannedFeature, ...], settings: Settings) -> None:
    known = [*(name for each in features for name in each.names), *settings.number_columns, *FACT_NAMES]
    if unknown := sorted(set(named) - set(known)):
        quality = Quality(name="quality", extra=True)
        if unknown[0] in quality.field_names(True, True):
            raise UsageError(f"keep names {unknown[0]}, which needs frames or sound that this build does not decode.")
        known = list(dict.fromkeys([*quality.field_names(True, settings.decode_audio), *known]))
        raise UsageError(
            f"keep names {unknown[0]!r}, which is no score or column.{nearest(unknown[0], known)} "
            f"The names are: {', '.join(known)}."
        )
