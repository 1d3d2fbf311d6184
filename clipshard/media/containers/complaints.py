"""Reads FFmpeg's log, which is the only place where many codecs and demuxers tell of the damage that they step over.

Every error counts as damage unless it is known to come from intact files. A warning counts only if it is known to
mean damage.
"""

import re
import threading
from typing import ClassVar, Self

import av
from av.logging import ERROR, WARNING

_HARMLESS_ERRORS = re.compile(
    # Notes beside the picture, which decide no pixel.
    r"\bSEI\b|\bVUI\b|in buffering period|APP fields|(?i:exif|icc profile|\brpu\b|dovi|closed caption)"
    # Headers that old encoders wrote wrongly, and that FFmpeg puts right.
    r"|low_delay flag set|ext header missing|frame_rate_index|Invalid timing|Invalid and inefficient vfw-avi"
    # A demuxer's remarks on the index, on tags, and on streams that it can't name.
    r"|(?i:keyframes? index|\bmetadata\b|timecode|unknown/unsupported|missing key frame while searching)"
    r"|keyframe not correctly marked|Duplicate element"
)
_DAMAGE_WARNINGS = re.compile(
    r"(?i:overread|concealing|corrupt|damaged|truncated|mismatch)|EOI missing|too (wide|high|tall)|is outside"
    r"|bits left in packet|Invalid dimensions|Skipping invalid undecodable|Invalid (image|left|top)"
)
_MISSING_PAST = re.compile(
    r"mmco: unref short|number of reference frames|illegal short term buffer|co located POCs unavailable"
    r"|Missing reference picture|reference picture missing during reorder|Could not find ref with POC"
)
_DROPPED_SOUND = "Error parsing Opus packet header"
"""It comes from a parser inside the demuxer, which then leaves the packet out."""


def is_damage(level: int, message: str, past_is_missing: bool = False) -> bool:
    """Tell whether a line of the log means that data is lost or wrong.

    `past_is_missing` says that decoding began inside a stream, at a keyframe whose group still names earlier frames.
    """
    if _HARMLESS_ERRORS.search(message) or (past_is_missing and _MISSING_PAST.search(message)):
        return False
    return level <= ERROR or (level <= WARNING and _DAMAGE_WARNINGS.search(message) is not None)


class Complaints:
    """Collects what FFmpeg logs on this thread inside `with`, which may be entered again and again.

    The log is on for no longer than that, since its callback can deadlock other users of PyAV.
    """

    _lock = threading.Lock()
    _listeners = 0
    _users_choice: ClassVar[tuple[int | None, bool]] = None, True

    def __init__(self) -> None:
        self._capture = av.logging.Capture()
        self.lines: list[tuple[int, str, str]] = self._capture.logs
        """The level, the name of the codec or format, and the message."""

    def __enter__(self) -> Self:
        with self._lock:
            if not Complaints._listeners:
                Complaints._users_choice = av.logging.get_level(), av.logging.get_skip_repeated()
                av.logging.set_level(WARNING)
                av.logging.set_skip_repeated(False)
            Complaints._listeners += 1
        self._capture.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.__exit__(None, None, None)
        with self._lock:
            Complaints._listeners -= 1
            if not Complaints._listeners:
                av.logging.set_level(Complaints._users_choice[0])
                av.logging.set_skip_repeated(Complaints._users_choice[1])

    def of_lost_data(self, kind: str, with_sound: bool) -> bool:
        """Tell whether the demuxer of this kind of container has lost data, and forget the lines so far."""
        lost = any(
            (level <= ERROR and name.startswith(kind) and is_damage(level, text))
            or (with_sound and _DROPPED_SOUND in text)
            for level, name, text in self.lines
        )
        self.lines.clear()
        return lost

    def of_damage(self, past_is_missing: bool = False) -> bool:
        """Tell whether a codec has met damage, and forget the lines so far."""
        damaged = any(is_damage(level, text, past_is_missing) for level, _, text in self.lines)
        self.lines.clear()
        return damaged
