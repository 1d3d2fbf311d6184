"""Every setting, in one frozen value."""

import hashlib
import json
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.settings import shapes
from clipshard.settings.cores import usable_cores
from clipshard.settings.curation import CurationSettings
from clipshard.settings.features import FeatureSettings
from clipshard.settings.field import specs
from clipshard.settings.functions import UserFunction
from clipshard.settings.links import LinkSettings
from clipshard.settings.manifest import ManifestSettings
from clipshard.settings.media import MediaSettings
from clipshard.settings.run import LimitSettings, RunSettings

GROUPS = (RunSettings, MediaSettings, FeatureSettings, CurationSettings, ManifestSettings, LinkSettings, LimitSettings)
SPECS = {name: spec for group in GROUPS for name, spec in specs(group).items()}

MEDIA_REVISION = 5
"""Raise this when a correction changes pixels, sound or facts, so that no build reuses the earlier ones."""

SOUND_SETTINGS = {"sample_rate", "audio_format", "audio_track", "audio_channel", "missing_audio"}


def plain(value: Any) -> Any:
    """Return a setting's value as JSON and YAML spell it, in a form that parses back to the same."""
    if isinstance(value, Fraction):
        if value.denominator == 1:
            return int(value)
        return float(value) if Fraction(str(float(value))) == value else str(value)
    if isinstance(value, UserFunction):
        return value.name
    if isinstance(value, shapes.Buckets):
        return [f"{height}x{width}" for height, width in value]
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True, kw_only=True)
class Settings(
    RunSettings, MediaSettings, FeatureSettings, CurationSettings, ManifestSettings, LinkSettings, LimitSettings
):
    """Checked values of all settings. `config.resolve` makes them."""

    beam: tuple[str, ...] = ()
    """Beam's flags from the `beam` key of config files."""

    @property
    def worker_count(self) -> int:
        return self.workers or usable_cores()

    @property
    def transform_takes_clip(self) -> bool:
        """Whether `frame_transform` reads the manifest too. That is known once a build has pinned the function."""
        function = self.frame_transform
        return bool(function and function.pin and function.pin.takes_clip)

    @property
    def sound_settings(self) -> dict[str, Any] | None:
        """The settings for sound that are not at their defaults, or None if no sound is decoded."""
        values = ((name, getattr(self, name)) for name in sorted(SOUND_SETTINGS))
        return {name: value for name, value in values if value != SPECS[name].default} if self.decode_audio else None

    def media_fingerprint(self, revision: int = MEDIA_REVISION) -> str:
        """Return a hash that is equal for settings that give equal pixels and sound in the records."""
        # Sound that only features hear is in their fingerprints, so that adding one of them makes nothing else stale.
        stores_sound = self.decode_audio and (self.audio_format != "none" or self.layout == "packed")
        # Defaults are left out so that a setting added later does not make every dataset stale.
        changed = {
            name: plain(getattr(self, name))
            for name, spec in specs(MediaSettings).items()
            if getattr(self, name) != spec.default and (stores_sound or name not in {"decode_audio", *SOUND_SETTINGS})
        }
        if self.frame_transform:
            found = self.frame_transform.pinned().found
            changed["frame_transform"] = found.fingerprint if revision > 2 else found.source_hash
        return hashlib.sha256(json.dumps([revision, changed], sort_keys=True).encode()).hexdigest()[:16]
