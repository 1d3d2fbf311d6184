"""Turns the public transforms' arguments into settings."""

from collections.abc import Collection, Mapping
from typing import Any

from clipshard.errors import log
from clipshard.settings import SPECS, Settings
from clipshard.settings.config import Config, resolve
from clipshard.settings.field import specs
from clipshard.settings.links import LinkSettings
from clipshard.settings.manifest import ManifestSettings
from clipshard.settings.run import RunSettings

_FOR_ROWS = {"csv_path", "split", "video_root_path", "label_map", "shuffle_csv", "seed", "limit"}
FOR_READING = {*specs(ManifestSettings), *specs(LinkSettings), *_FOR_ROWS, "image_rate", "image_pattern"}
_FOR_PLANNING = {"path_template", "subtitles", "encoding", "workers", "verbose"}
FOR_CLIPS = SPECS.keys() - {*specs(RunSettings), *specs(ManifestSettings), "keep", "drop_duplicates"} | _FOR_PLANNING


def settings_of(transform: str, config: Config, keywords: Mapping[str, Any], heeded: Collection[str]) -> Settings:
    """Return the settings, with a warning for each keyword that the transform will not read."""
    settings = resolve(config, keywords)
    for name in keywords:
        if name in SPECS and name not in heeded:
            log.warning(
                "The setting %s has no effect on %s. Pass it to the transform that does that work.", name, transform
            )
    return settings
