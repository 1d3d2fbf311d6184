"""Refuses manifest settings that contradict each other, or that would be ignored."""

from clipshard.errors import UsageError
from clipshard.records.annotations.fields import declared_fields
from clipshard.settings import SPECS, Settings
from clipshard.settings.manifest import EMBEDDED

_NEEDS = {
    "span_columns": ("span_label_column", "span_caption_column", "span_format", "span_separator", "spans_as"),
    "span_format": ("span_separator",),
    "box_columns": (
        "box_format",
        "box_units",
        "box_orientation",
        "box_time_column",
        "box_label_column",
        "box_track_column",
    ),
    "subtitles": ("subtitle_track", "missing_subtitles"),
    "spans_as": ("span_value_columns",),
    "time_rate": ("first_frame",),
    "clip_seconds": ("key_time_column",),
}
"""For a setting, those that mean nothing without it."""


def check_settings(settings: Settings) -> None:
    def is_set(name: str) -> bool:
        return getattr(settings, name) not in (SPECS[name].default, "none")

    for needed, dependents in _NEEDS.items():
        if not is_set(needed) and (name := next(filter(is_set, dependents), None)):
            raise UsageError(f"{name} needs {needed}. Set that too, or unset {name}.")
    if settings.label_from_folder and (settings.label_column or "none").lower() != "none":
        raise UsageError("Give label_column or label_from_folder, not both.")
    if settings.box_columns and settings.video_filter:
        raise UsageError("Boxes can't follow what video_filter does to the picture. Unset it, or box_columns.")
    if is_set("key_time_column") and (name := next(filter(is_set, ("start_column", "end_column", "trimmed")), None)):
        raise UsageError(f"Give key_time_column or {name}, not both.")
    if settings.span_format and len(settings.span_columns) > 1:
        raise UsageError("span_format describes the text of one column, but span_columns names two.")
    if settings.subtitle_track and settings.subtitles != EMBEDDED:
        raise UsageError("subtitle_track needs subtitles: embedded.")
    names = [field.name for field in declared_fields(settings)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"Two things would be stored as {twice!r}. Take it out of context_columns or number_columns.")
