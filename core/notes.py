"""What a build counts about clips that it publishes all the same."""

from enum import StrEnum


class Note(StrEnum):
    """The values are the keys of `notes` in a split's description."""

    CANCELLED_SOUND = "cancelled_sound"
    NOT_COPIED = "not_copied"
    CLAMPED_SPAN = "clamped_span"
    BACKWARD_SPAN = "backward_span"
    CLIPPED_VALUES = "clipped_values"
    LONG_CAPTION = "long_caption"
    SATURATED_FLOW = "saturated_flow"
    GUESSED_ENCODING = "guessed_encoding"


MEANINGS = {
    Note.CANCELLED_SOUND: ("clip", "had channels that cancel each other, of which the mix keeps one"),
    Note.NOT_COPIED: ("clip", "could not be copied exactly, and had to be encoded"),
    Note.CLAMPED_SPAN: ("annotated span", "ran past the end of the video, and had to be clamped"),
    Note.BACKWARD_SPAN: ("annotated span", "ended before starting, and had to be left out"),
    Note.CLIPPED_VALUES: ("clip", "had many feature values outside -2 to 2, which AudioSet's bytes can't hold"),
    Note.LONG_CAPTION: ("clip", "had a longer caption than the model of caption_match reads, so its start was scored"),
    Note.SATURATED_FLOW: ("clip", "moved more than the 20 pixels a frame that stored flow can hold. Raise fps"),
    Note.GUESSED_ENCODING: ("subtitle file", "had to be read as Windows-1252. If that is wrong, set encoding"),
}
"""For each note: what is counted, and the rest of the sentence."""
