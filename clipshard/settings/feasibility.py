"""Refuses frame counts and sizes that no clip could have."""

import math
from fractions import Fraction

from clipshard.errors import UsageError
from clipshard.settings import Settings
from clipshard.settings.shapes import MOST_FRAMES, fitting_count, spelled


def check_frame_counts(settings: Settings) -> None:
    if not (counts := settings.frame_counts):
        return
    for name in ("num_frames", "max_frames"):
        if getattr(settings, name):
            raise UsageError(
                f"{name} spreads its frames over the whole clip, which changes its speed, and frame_counts keeps the "
                f"first ones. Set {name} to none. To limit the length, list the counts or set segment_seconds."
            )
    if not isinstance(fps := settings.fps, Fraction):
        return
    length = settings.segment_seconds
    most = max(1, math.ceil(length * fps - settings.sample_offset)) if length else MOST_FRAMES
    if not (count := fitting_count(counts, most)):
        raise UsageError(
            f"segment_seconds gives clips of at most {most:,} frames at an fps of {float(fps):g}, too few for any of "
            f"frame_counts ({spelled(counts)}). Raise segment_seconds, or allow a smaller count."
        )
    if settings.min_seconds and count / fps + Fraction(1, 1000) < settings.min_seconds:
        raise UsageError(
            f"frame_counts ends every clip after at most {count:,} frames, which last {float(count / fps):.3g} s, so "
            f"a min_seconds of {float(settings.min_seconds):g} would drop them all. Lower it, or allow a larger count."
        )


def check_sizes(settings: Settings) -> None:
    multiple = settings.size_multiple or 1
    for height, width in settings.size_buckets or filter(None, [settings.size]):
        if height % multiple or width % multiple:
            raise UsageError(f"The size {height}x{width} has a side that is no multiple of size_multiple ({multiple}).")
        if settings.size_buckets and settings.frame_format == "mp4" and (height % 2 or width % 2):
            raise UsageError(f"H.264 can't hold the odd side of {height}x{width}. Make the sides of size_buckets even.")
    if settings.size or settings.size_buckets:
        return
    name = "max_pixels" if settings.max_pixels else "short_side"
    side = math.isqrt(settings.max_pixels) if settings.max_pixels else settings.short_side
    if isinstance(side, int) and side < multiple:
        raise UsageError(
            f"With a {name} of {getattr(settings, name):,}, no short side reaches size_multiple ({multiple}). Raise it."
        )
