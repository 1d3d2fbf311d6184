"""Holds a file that is said to be trimmed against its row, whose labels would else go to a whole upload."""

from clipshard.errors import Reason, VideoError
from clipshard.media.units import MICROSECONDS
from clipshard.records.rows import Row


def is_far_longer(row: Row, file_end_us: int | None) -> bool:
    """Real trimmed files have margins, or begin at the keyframe before their start, so some excess is allowed."""
    if file_end_us is None or not (length := listed_length(row)):
        return False
    return file_end_us - length > min(length / 2 + MICROSECONDS, length / 10 + 5 * MICROSECONDS)


def check_trimmed(row: Row, file_end_us: int | None) -> None:
    if file_end_us and is_far_longer(row, file_end_us):
        raise VideoError(
            Reason.NOT_TRIMMED,
            f"the file lasts {file_end_us / MICROSECONDS:,.1f} s and its row {listed_length(row) / MICROSECONDS:g} s, "
            "so it is not trimmed to the row. If the files are whole uploads, pass --notrimmed.",
        )


def listed_length(row: Row) -> int:
    start, end = row.upload_times or (0, None)
    return 0 if end is None else end - start
