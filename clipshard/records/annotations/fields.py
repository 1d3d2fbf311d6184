"""The fields of a dataset that come from its manifest."""

from functools import cache
from typing import TYPE_CHECKING

from clipshard.records import keys
from clipshard.records.fields import Field
from clipshard.settings import Settings

if TYPE_CHECKING:
    from clipshard.records.record_format import Contents

SEGMENTS = Field("segments", keys.SEGMENT_START, "object", (None,), "clip", codec="segments")
BOXES = Field("boxes", keys.BOX_TOP, "object", (None,), "clip", codec="boxes")
SUBTITLES = Field("subtitles", keys.SUBTITLE_TEXT, "object", (None,), "clip", codec="subtitles")
CONVERSATIONS = Field("conversations", keys.CONVERSATION, "object", (None,), "clip", codec="conversations")


def text_field(column: str) -> Field:
    return Field(column, column, "string", (), "clip", codec="text")


@cache
def number_field(column: str, is_list: bool = False) -> Field:
    return Field(column, column, "float32", (None,) if is_list else (), "clip", codec="numbers")


def text_counts(contents: "Contents") -> tuple[int, int]:
    """Return the `text_counts` of the row that a record was made from."""
    return len(contents.captions), len(contents.value(CONVERSATIONS))


def declared_fields(settings: Settings) -> list[Field]:
    """Return the fields of the head. `settings.list_columns` must be those that `read_manifest` found.

    Captions are not among them, because any record can have several: `Contents.captions` reads those.
    """
    fields = list(map(text_field, settings.context_columns))
    fields += [number_field(name, name in settings.list_columns) for name in settings.number_columns]
    if settings.span_columns and settings.spans_as == "segments":
        fields.append(SEGMENTS)
    if settings.box_columns and not settings.frame_transform:  # They can't follow what that does to the picture.
        fields.append(BOXES)
    if settings.subtitles:
        fields.append(SUBTITLES)
    if (settings.conversation_column or "none").lower() != "none":
        fields.append(CONVERSATIONS)
    return fields
