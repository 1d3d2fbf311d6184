"""Decodes every frame of a stretch of video to a thumbnail, with the build's own decoder."""

import dataclasses
from fractions import Fraction

import numpy as np
from av.video.reformatter import VideoReformatter

from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence
from clipshard.media.decoding.clips import open_source
from clipshard.media.decoding.interface import DecodePass, first_trusted
from clipshard.media.sampling import Span
from clipshard.media.timeline import SLACK, Timeline
from clipshard.media.units import MICROSECONDS
from clipshard.settings import Settings

_UNTAGGED = 2


def read_stretch(location: str, span: Span, settings: Settings) -> tuple[ThumbnailSequence | None, int]:
    """Return a stretch's undamaged frames, if it has any, and the time of the first frame after it."""
    with open_source(location, dataclasses.replace(settings, decode_audio=False)) as decoder:
        return first_trusted(decoder, span, lambda each: (_read(each, span), _still_until(each.timeline, span)))


def _read(attempt: DecodePass, span: Span) -> ThumbnailSequence | None:
    timeline = attempt.timeline
    end = min(time for time in (span.end, timeline.end) if time is not None)
    shown = timeline.between(span.start, end)
    wanted = _undamaged(timeline, shown)
    if not wanted:
        return None
    frames, scaler = np.empty((len(wanted), 3, HEIGHT, WIDTH), np.uint8), VideoReformatter()
    for thumbnail, frame in zip(frames, attempt.frames(wanted), strict=True):
        frame.colorspace = _UNTAGGED  # True colours do not matter here, and the scaler refuses some tags.
        thumbnail[:] = scaler.reformat(frame, WIDTH, HEIGHT, "yuv444p", interpolation="AREA", threads=1).to_ndarray()
    times = np.array([_microseconds(timeline.time(frame)) for frame in wanted], np.int64)
    if wanted[0] == shown[0]:  # A picture that starts later than the sound is shown from the start.
        times[0] = min(times[0], _microseconds(span.start))
    return ThumbnailSequence(frames, times, _microseconds(end), _microseconds(span.start))


def _still_until(timeline: Timeline, span: Span) -> int:
    if span.end is None:
        return 0
    following = timeline.first_from(span.end - SLACK)
    return _microseconds(timeline.time(following) if following < len(timeline.stamps) else timeline.end or span.end)


def _microseconds(time: Fraction) -> int:
    return max(0, round(time * MICROSECONDS))


def _undamaged(timeline: Timeline, frames: range) -> list[int]:
    damaged: set[int] = set()
    for flaw in timeline.flaws:
        stop = frames.stop if flaw.end is None else timeline.first_from(flaw.end)
        damaged.update(range(timeline.first_from(flaw.start), stop))
    return [frame for frame in frames if frame not in damaged]
