"""The fields of a dataset that come from its manifest."""

from clipshard.records import keys
from clipshard.records.fields import Field
from clipshard.settings import Settings

SEGMENTS = Field("segments", keys.SEGMENT_START, "object", (None,), "clip", codec="segments")
BOXES = Field("boxes", keys.BOX_TOP, "object", (None,), "clip", codec="boxes")
SUBTITLES = Field("subtitles", keys.SUBTITLE_TEXT, "object", (None,), "clip", codec="subtitles")


def declared_fields(settings: Settings) -> list[Field]:
    """Return the fields of the head. `settings.list_columns` must be those that `read_manifest` found.

    Captions are not among them, because any record can have several: `Contents.captions` reads those.
    """
    fields = [Field(name, name, "string", (), "clip", codec="text") for name in settings.context_columns]
    fields += [
        Field(name, name, "float32", (None,) if name in settings.list_columns else (), "clip", codec="numbers")
        for name in settings.number_columns
    ]
    if settings.span_columns and settings.spans_as == "segments":
        fields.append(SEGMENTS)
    if settings.box_columns and not settings.frame_transform:  # They can't follow what that does to the picture.
        fields.append(BOXES)
    if settings.subtitles:
        fields.append(SUBTITLES)
    return fields
