"""What a build counts about clips that it publishes all the same."""

from collections.abc import Mapping
from enum import StrEnum

from clipshard.text import counted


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
    NO_SUBTITLES = "no_subtitles"
    STRAY_TEXT = "stray_text"
    BOX_BETWEEN_FRAMES = "box_between_frames"
    BOX_PAST_END = "box_past_end"
    DIM_FRAMES = "dim_frames"
    ENLARGED = "enlarged"
    SLOW_SOURCE = "slow_source"


MEANINGS = {
    Note.CANCELLED_SOUND: ("clip", "had channels that cancel each other, of which the mix keeps one"),
    Note.NOT_COPIED: ("clip", "could not be copied exactly, and had to be encoded"),
    Note.CLAMPED_SPAN: ("annotated span", "ran past the end of the video or its last piece, and had to be clamped"),
    Note.BACKWARD_SPAN: ("annotated span", "ended before starting, and had to be left out"),
    Note.CLIPPED_VALUES: ("clip", "had many feature values outside -2 to 2, which AudioSet's bytes can't hold"),
    Note.LONG_CAPTION: ("clip", "had a longer caption than the model of caption_match reads, so its start was scored"),
    Note.SATURATED_FLOW: ("clip", "moved more than the 20 pixels a frame that stored flow can hold. Raise fps"),
    Note.GUESSED_ENCODING: (
        "video",
        "had subtitles that were read as Windows-1252, or as UTF-8 though encoding names another. Check encoding",
    ),
    Note.NO_SUBTITLES: ("video", "got no subtitles. If their files are named like ID.en.vtt, the template must say so"),
    Note.STRAY_TEXT: ("video", "had a subtitle file with text outside its cues, which was left out as players do"),
    Note.BOX_BETWEEN_FRAMES: ("box", "had no stored frame for which its time is the nearest. Set fps to native"),
    Note.BOX_PAST_END: (
        "box",
        "lay past the end of the video or its last piece. If the list counts frames from 1, set first_frame",
    ),
    Note.DIM_FRAMES: ("clip", "came out nearly black, from 16-bit images that use little of their range. Scale them"),
    Note.ENLARGED: ("clip", "had to be enlarged to fill the bucket. To drop such clips, add upscale <= 1 to keep"),
    Note.SLOW_SOURCE: (
        "clip",
        "had fewer frames a second than fps, so frames repeat. To drop such clips, test source_frame_rate in keep",
    ),
}
"""For each note: what is counted, and the rest of the sentence."""


def note_sentences(notes: Mapping[str, int]) -> list[str]:
    """Put a description's notes into words, those of a later release included."""
    meanings = {str(note): meaning for note, meaning in MEANINGS.items()}
    pairs = ((count, *meanings.get(name, ("clip", f"had the note {name}"))) for name, count in notes.items() if count)
    return [f"{counted(count, noun)} {rest}." for count, noun, rest in pairs]
