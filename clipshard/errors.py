"""What can go wrong, by whose fault it is."""

from enum import StrEnum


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


class Reason(StrEnum):
    """Why a row has no record. The values are the stable codes of the failures file."""

    BAD_ROW = "bad_row"
    MISSING = "missing"
    UNREADABLE = "unreadable"
    DOWNLOAD_FAILED = "download_failed"
    NOT_VIDEO = "not_video"
    UNSUPPORTED = "unsupported"
    TRUNCATED = "truncated"
    DAMAGED = "damaged"
    START_PAST_END = "start_past_end"
    NOT_TRIMMED = "not_trimmed"
    NO_AUDIO = "no_audio"
    TOO_LARGE = "too_large"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    FUNCTION_FAILED = "function_failed"
    FEATURE_FAILED = "feature_failed"


ADVICE = {
    Reason.BAD_ROW: "Correct the row in the manifest.",
    Reason.MISSING: "Check the path and video_root_path, or take the row out.",
    Reason.UNREADABLE: "Make the path a regular file that this user may read.",
    Reason.DOWNLOAD_FAILED: "Run the same command again, which retries it, or check the link.",
    Reason.NOT_VIDEO: "Fetch the file again: it is empty, a web page, or a playlist. "
    "For sound files, set frame_format: none and decode_audio.",
    Reason.UNSUPPORTED: "Try decoder: ffmpeg with a build that has the codec, or convert the file.",
    Reason.TRUNCATED: "Fetch the file again, or end the clip before the cut.",
    Reason.DAMAGED: "Fetch the file again, or keep the clip clear of the damage.",
    Reason.START_PAST_END: "Correct the start, or set trimmed if the files are cut already.",
    Reason.NOT_TRIMMED: "Pass --notrimmed if the files are whole uploads, or fetch the trimmed file.",
    Reason.NO_AUDIO: "Set missing_audio to silence, or choose another audio_channel.",
    Reason.TOO_LARGE: "Set segment_seconds, or raise the limit that the detail names.",
    Reason.CRASHED: "Run the same command again. If it crashes again, convert the file.",
    Reason.TIMED_OUT: "Run the same command again, or raise decoder_timeout.",
    Reason.OUT_OF_MEMORY: "Raise decoder_memory_mb, or set segment_seconds.",
    Reason.FUNCTION_FAILED: "Correct the function that frame_transform names.",
    Reason.FEATURE_FAILED: "Correct the feature that the detail names, or take the row out.",
}


class VideoError(ClipshardError):
    """One video, or one clip of it, can't be had. `reason` is a code of the failures file."""

    def __init__(self, reason: Reason, detail: str) -> None:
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
