"""Words that the terminal, the report and the estimate share."""

import json
from collections.abc import Mapping
from typing import Any

from clipshard.notes import MEANINGS
from clipshard.settings import SPECS, plain
from clipshard.text import counted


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
