"""Words that the terminal, the report and the estimate share."""

import json
from collections.abc import Mapping
from typing import Any

from clipshard.notes import MEANINGS
from clipshard.settings import SPECS, plain
from clipshard.text import counted


def shortened(text: str, most: int = 200) -> str:
    """Return `text` with its middle cut out if it is long. A path's end tells as much as its start."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def duration(seconds: float) -> str:
    """Return "4.5 s", "12 min" or "3.2 h"."""
    if seconds < 99.5:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.2g} min" if seconds < 99.5 * 60 else f"{seconds / 3600:,.1f} h"


def figure(number: float) -> str:
    """Return a score to three significant digits, or whole if it is large: "0.0123", "-31.5" or "1,080"."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number:.3g}"


def note_sentences(notes: Mapping[str, int]) -> list[str]:
    """Put a description's notes into words, those of a later release included."""
    meanings = {str(note): meaning for note, meaning in MEANINGS.items()}
    pairs = ((count, *meanings.get(name, ("clip", f"had the note {name}"))) for name, count in notes.items() if count)
    return [f"{counted(count, noun)} {rest}." for count, noun, rest in pairs]


def span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,}..{most:,}"


def changed_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return those of a description's settings that are not at their defaults, as text."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in settings.items()
        if name not in SPECS or value != plain(SPECS[name].default)
    }
