"""Words that the terminal, the report and the estimate share."""

import json
from collections.abc import Mapping
from typing import Any

from clipshard.settings import SPECS, plain


def span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,}..{most:,}"


def changed_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return those of a description's settings that are not at their defaults, as text."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in settings.items()
        if name not in SPECS or value != plain(SPECS[name].default)
    }
