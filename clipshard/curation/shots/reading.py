"""Decodes every frame of a stretch of video to a thumbnail, with the build's own decoder."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter

from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence
from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding.clips import open_decoder
from clipshard.media.decoding.interface import DecodePass, Decoder, Untrusted
from clipshard.media.image_folder import is_image_folder, open_folder
from clipshard.media.sampling import Span
from clipshard.media.timeline import SLACK, Timeline
from clipshard.media.units import MICROSECONDS
from clipshard.settings import Settings

_UNTAGGED = 2


class ShotScan(NamedTuple):
    sequence: ThumbnailSequence | None
    """The undamaged frames, if there are any."""
    still_until_us: int
    """The frame that is on screen at the stretch's end is the last one before this time."""


def read_reel(location: str, start_us: int, end_us: int | None, settings: Settings) -> ShotScan:
    """Return what is on screen in a stretch."""
    span, silent = Span.of(start_us, end_us), dataclasses.replace(settings, decode_audio=False)
    with _opened(location, silent) as decoder:
        for attempt in decoder.passes(span):
            try:
                return ShotScan(_read(attempt, span), _still_until(attempt.timeline, span))
            except Untrusted:
                continue
    raise VideoError(Reason.DAMAGED, "the file gives different packets each time that it is read.")


@contextmanager
def _opened(location: str, settings: Settings) -> Iterator[Decoder]:
    if is_image_folder(location, settings):
        yield open_folder(location, settings)
        return
    with closing(VideoFile.open(location)) as file, closing(open_decoder(file, settings)) as decoder:
        yield decoder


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
