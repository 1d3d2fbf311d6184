"""Makes a feature from its entry in the `features` setting."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from clipshard.discovery import kinds_in
from clipshard.errors import UsageError
from clipshard.features.base import Feature
from clipshard.features.options import options_of
from clipshard.settings.config import nearest
from clipshard.settings.features import FIRST_OPTION
from clipshard.settings.field import checked

KINDS: dict[str, type[Feature]] = kinds_in("clipshard.features", Feature)


def make_feature(entry: Mapping[str, Any]) -> Feature:
    """Raise UsageError for a kind or an option that is unknown, missing or wrong."""
    given = {name: value for name, value in entry.items() if value is not None}
    kind = given.pop("kind")
    if kind not in KINDS:
        raise UsageError(f"There is no kind of feature {kind!r}; there are {', '.join(KINDS)}.{nearest(kind, KINDS)}")
    options = options_of(KINDS[kind])
    if FIRST_OPTION in given:
        if not (own := [name for name in options if name not in options_of(Feature)]):
            raise UsageError(f"The feature {kind} takes nothing after a colon.")
        given[own[0]] = given.pop(FIRST_OPTION)
    given.setdefault("name", kind)
    for name, value in given.items():
        if name not in options:
            raise UsageError(
                f"The feature {kind} has no option {name!r}; it has {', '.join(options)}.{nearest(name, options)}"
            )
        given[name] = checked(f"The {name} of {kind}", value, options[name].parse)
    for name, option in options.items():
        if option.default is dataclasses.MISSING and name not in given:
            raise UsageError(f"The feature {kind} needs the option `{name}`, as in {kind}:{name.upper()}.")
    return KINDS[kind](**given)
