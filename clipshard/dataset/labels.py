"""Numbers labels, and keeps the numbers equal across the splits of one folder."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from clipshard.errors import UsageError
from clipshard.text import counted, some

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")


def number_labels(names: Collection[str], given: Mapping[str, int]) -> dict[str, int]:
    """Return the numbers already given, and one for each new name, in the order of the numbers."""
    new = sorted(set(names) - given.keys())
    keep_values = all(_PLAIN_INTEGER.fullmatch(name) for name in new) and all(
        name == str(number) for name, number in given.items()
    )
    first = num_classes(given)
    added = {name: int(name) if keep_values else first + place for place, name in enumerate(new)}
    return dict(sorted({**given, **added}.items(), key=lambda item: item[1]))


def may_have_several(settings: Mapping[str, Any]) -> bool:
    """Tell whether a build can give a clip several labels, in which case every item's label is a list."""
    return (
        any(settings.get(name) for name in ("label_separator", "merge_rows", "box_label_column"))
        or (settings["label_column"] or "label") in (settings["list_columns"] or ())
        or bool(settings["span_columns"] and settings["spans_as"] == "segments")
    )


def num_classes(labels: Mapping[str, int]) -> int:
    return max(labels.values(), default=-1) + 1


def require_labels(names: Collection[str], label_map: Mapping[str, int], path: str) -> None:
    if lacking := sorted(set(names) - label_map.keys()):
        raise UsageError(
            f"The label map {path} lacks {counted(len(lacking), 'label')} of the manifest: {some(lacking, 20)}. "
            f"Its names are like {some(list(label_map), 3)}."
        )


def clash(ours: Mapping[str, int], theirs: Mapping[str, int]) -> str | None:
    """Describe one way in which two numberings disagree, if they do."""
    for name, number in ours.items():
        if theirs.get(name, number) != number:
            return f"{name!r} is {number} in one and {theirs[name]} in the other"
    our_names = {number: name for name, number in ours.items()}
    shared = {number for name, number in ours.items() if name in theirs}
    for name, number in theirs.items():
        if number in our_names and number not in shared:
            return f"{number} is {our_names[number]!r} in one and {name!r} in the other"
    return None
