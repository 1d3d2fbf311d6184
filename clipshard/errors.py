"""What can go wrong, by whose fault it is."""

import logging
from enum import StrEnum
from fractions import Fraction
from typing import Self, cast

log = logging.getLogger("clipshard")
"""For what is doubtful, and no reason to stop."""


class ClipshardError(Exception):
    """The base of every error that clipshard raises on purpose."""


class UsageError(ClipshardError, ValueError):
    """The call, the config or the manifest is wrong."""


class BuildError(ClipshardError):
    """A build ran and did not publish."""


class StorageError(ClipshardError):
    """The disk or the bucket failed. This is never a video's fault."""


class DatasetError(ClipshardError):
    """A dataset is missing, damaged or half published."""


class Code(StrEnum):
    """A word that is stored, and what it says to people."""

    words: str

    def __new__(cls, value: str, words: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.words = value, words
        return member


class Reason(Code):
    """Why a row has no record, and what to do. The values are the stable codes of the failures file."""

    BAD_ROW = "bad_row", "Correct the row in the manifest."
    MISSING = "missing", "Check the path and video_root_path, or take the row out."
    UNREADABLE = "unreadable", "Make the path a regular file that this user may read."
    DOWNLOAD_FAILED = "download_failed", "Run the same command again, which retries it, or check the link."
    NOT_VIDEO = (
        "not_video",
        "Fetch the file again: it is empty, a web page, or a playlist. "
        "For sound files, set frame_format: none and decode_audio.",
    )
    UNSUPPORTED = "unsupported", "Try decoder: ffmpeg with a build that has the codec, or convert the file."
    TRUNCATED = "truncated", "Fetch the file again, or end the clip before the cut."
    DAMAGED = "damaged", "Fetch the file again, or keep the clip clear of the damage."
    START_PAST_END = "start_past_end", "Correct the start, or set trimmed if the files are cut already."
    NOT_TRIMMED = "not_trimmed", "Pass --notrimmed if the files are whole uploads, or fetch the trimmed file."
    NO_AUDIO = "no_audio", "Set missing_audio to silence, or choose another audio_channel."
    TOO_LARGE = "too_large", "Set segment_seconds, or raise the limit that the detail names."
    CRASHED = "crashed", "Run the same command again. If it crashes again, convert the file."
    TIMED_OUT = "timed_out", "Run the same command again, or raise decoder_timeout."
    OUT_OF_MEMORY = "out_of_memory", "Raise decoder_memory_mb, or set segment_seconds."
    FUNCTION_FAILED = "function_failed", "Correct the function that frame_transform names."
    FEATURE_FAILED = "feature_failed", "Correct the feature that the detail names, or take the row out."
    UNFIT = "unfit", "Allow a smaller count or size, or build the list, which drops such clips."


class VideoError(ClipshardError):
    """One video, or one clip of it, can't be had. `reason` is a code of the failures file."""

    def __init__(self, reason: Reason, detail: str | None = None) -> None:
        if detail is None:  # PyTorch raises a worker's error anew from its text alone, so that one has no reason.
            reason, detail = cast(Reason, None), str(reason)
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

    @classmethod
    def of_path(cls, path: str, error: OSError) -> "VideoError":
        """Return the failure of a video that the storage could not open."""
        if isinstance(error, FileNotFoundError):
            return cls(Reason.MISSING, f"there is no file at {path}.")
        return cls(Reason.UNREADABLE, f"{path} can't be read: {error.strerror}.")


class Unfit(VideoError):
    """An intact clip that can't have the count or the size that is asked for. To a build it is dropped, not failed."""

    rule: str
    """The setting that it can't meet."""
    end: Fraction | None = None
    """Where the clip ends."""

    @classmethod
    def of(cls, rule: str, detail: str, end: Fraction | None = None) -> "Unfit":
        error = cls(Reason.UNFIT, detail)
        error.rule, error.end = rule, end
        return error
