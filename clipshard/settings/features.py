"""The setting that lists a build's features."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clipshard.settings.field import optional, setting, text
from clipshard.settings.functions import user_function

FIRST_OPTION = "first_option"
"""Holds the VALUE of `KIND:VALUE` until the kind says which option that is."""

MEDIA = "media"
"""What `recompute` calls the frames and the sound."""
_EXPECTED = "a list of kinds, each as KIND, KIND:OPTION or a mapping with a `kind`"


def _entry(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        kind, colon, option = value.strip().partition(":")
        return {"kind": kind, FIRST_OPTION: option} if colon else {"kind": kind}
    if not isinstance(value, Mapping) or not isinstance(value.get("kind"), str):
        raise ValueError(_EXPECTED)
    return {str(name): _option(item) for name, item in value.items()}


def _option(option: Any) -> Any:
    if isinstance(option, os.PathLike):
        return os.fspath(option)
    return user_function(option) if callable(option) else option


def _features(value: Any) -> tuple[dict[str, Any], ...]:
    entries = value.split(",") if isinstance(value, str) else [value] if isinstance(value, Mapping) else value
    if not isinstance(entries, list | tuple):
        raise ValueError(_EXPECTED)
    return tuple(map(_entry, entries))


def _names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("a list of features' names, or media")
    return tuple(filter(None, map(str.strip, names)))


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    """Features"""

    features: tuple[dict[str, Any], ...] = setting(
        (), _features, "What to compute from each clip and store with it, such as `log_mel,image_embedding:MODEL`."
    )
    recompute: tuple[str, ...] = setting(
        (), _names, "Features by name, or `media`, to make again though nothing seems changed."
    )
    accelerator: str | None = setting(
        None,
        optional(text),
        "The GPU that features ask Dataflow for, as Beam's resource hint. Unset, `device: cuda` asks for one L4.",
    )
