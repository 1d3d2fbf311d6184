"""Holds a file that is said to be trimmed against its row, whose labels would else go to a whole upload."""

from clipshard.errors import Reason, VideoError
from clipshard.media.units import MICROSECONDS
from clipshard.records.rows import Row
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.probe import known_end
from clipshard.steps.plan.requests import VideoRequest


def end_to_check(video: VideoRequest, decodes_frames: bool, pool: Pool) -> int | None:
    """Return where a file ends, if a row says how long it should be."""
    has_length = any(_listed_length(left.row) for left in video.rows)
    return known_end(video.location, decodes_frames, pool) if has_length else None


def is_far_longer(row: Row, file_end_us: int | None) -> bool:
    """Real trimmed files have margins, or begin at the keyframe before their start, so some excess is allowed."""
    if file_end_us is None or not (length := _listed_length(row)):
        return False
    return file_end_us - length > min(length / 2 + MICROSECONDS, length / 10 + 5 * MICROSECONDS)


def check_trimmed(row: Row, file_end_us: int | None) -> None:
    if file_end_us and is_far_longer(row, file_end_us):
        raise VideoError(
            Reason.NOT_TRIMMED,
            f"the file lasts {file_end_us / MICROSECONDS:,.1f} s and its row {_listed_length(row) / MICROSECONDS:g} s, "
            "so it is not trimmed to the row. If the files are whole uploads, pass --notrimmed.",
        )


def _listed_length(row: Row) -> int:
    start, end = row.upload_times or (0, None)
    return 0 if end is None else end - start
