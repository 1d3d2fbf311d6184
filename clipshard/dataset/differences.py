"""Compares the settings for frames and sound of two builds."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

from clipshard.dataset.description import Description
from clipshard.settings import SOUND_SETTINGS
from clipshard.settings.field import specs
from clipshard.settings.media import MediaSettings


def changed_settings(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings that differ, each with both values in words. Both are as descriptions have them."""
    have_sound = one["decode_audio"] and other["decode_audio"]
    names = [name for name in specs(MediaSettings) if have_sound or name not in SOUND_SETTINGS]
    return {
        name: f"{name} ({_shown(one[name])} against {_shown(other[name])})"
        for name in names
        if one[name] != other[name]
    }


def _shown(value: Any) -> str:
    return "unset" if value is None else ("on" if value else "off") if isinstance(value, bool) else str(value)


def split_differences(descriptions: Iterable[Description]) -> Iterator[str]:
    """Yield a warning for each pair of splits whose records a model would not see alike."""
    for one, other in combinations([found for found in descriptions if not found.is_trial], 2):
        differences = list(changed_settings(one.settings, other.settings).values())
        if names := sorted({f.part for f in one.fields if f.part} ^ {f.part for f in other.fields if f.part}):
            differences.append(f"features (only one has {', '.join(names)})")
        if differences:
            yield f"The splits {one.split!r} and {other.split!r} differ in {', '.join(differences)}."
