"""The rules that say which frames a clip gets. Every decoder shares them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from clipshard.errors import Reason, Unfit, VideoError
from clipshard.media.timeline import SLACK, Timeline
from clipshard.media.units import MICROSECONDS
from clipshard.settings.media import MediaSettings
from clipshard.settings.shapes import FrameCounts, fitting_count, spelled


@dataclass(frozen=True)
class Span:
    """The stretch of a video that a clip asks for. An `end` of None is the video's end."""

    start: Fraction
    end: Fraction | None

    @classmethod
    def of(cls, start_us: int, end_us: int | None) -> "Span":
        return cls(Fraction(start_us, MICROSECONDS), None if end_us is None else Fraction(end_us, MICROSECONDS))


@dataclass(frozen=True)
class Samples:
    """The frames chosen for a clip, by their numbers on a timeline."""

    frames: list[int]
    times_us: list[int]
    rate: float
    end: Fraction = Fraction(0)
    """Where the clip ends."""
    unused: Fraction = Fraction(0)
    """The seconds after that which `frame_counts` leaves out."""
    source_rate: float = 0


def clip_end(span: Span, timeline: Timeline) -> Fraction:
    """Return where the clip really ends, or raise the reason why the video does not hold it."""
    for flaw in timeline.flaws:
        if (span.end is None or span.end > flaw.start) and (flaw.end is None or span.start + SLACK < flaw.end):
            raise flaw.error()
    if timeline.end is None:
        assert span.end is not None, "an open clip's timeline reaches the video's end"
        return span.end
    return end_within(span, timeline.end, "video")


def end_within(span: Span, end: Fraction, source: str) -> Fraction:
    if span.start >= end:
        raise VideoError(
            Reason.START_PAST_END,
            f"start {float(span.start):g} s is past the end of the {source} ({float(end):.2f} s). "
            "If the files are already trimmed, pass --trimmed.",
        )
    return end if span.end is None or span.end > end + SLACK else span.end


def choose(start: Fraction, end: Fraction, timeline: Timeline, settings: MediaSettings) -> Samples:
    """Return the samples of the clip from `start` to `end`. Raise Unfit if they are too few for `frame_counts`."""
    shown = timeline.between(start, end)
    if settings.num_frames is None and isinstance(settings.fps, Fraction):
        samples = _by_time(start, end, timeline, settings.fps, settings.sample_offset)
        if settings.split_shots:  # A sample that is due within SLACK of the end would show the next shot.
            samples = replace(samples, frames=[min(frame, shown[-1]) for frame in samples.frames])
    else:
        samples = _by_number(start, end, timeline, shown, settings.num_frames)
    count, most = len(samples.frames), settings.max_frames
    if most is not None and count > most:
        kept = [j * count // most for j in range(most)]
        samples = Samples(
            [samples.frames[k] for k in kept], [samples.times_us[k] for k in kept], samples.rate * most / count
        )
    if settings.time_tolerance:
        frames = [
            _cheapest(frame, Fraction(time, MICROSECONDS), settings.time_tolerance, timeline, shown)
            for frame, time in zip(samples.frames, samples.times_us, strict=True)
        ]
        samples = Samples(frames, _own_times(frames, start, timeline), samples.rate)
    samples = replace(samples, end=end)
    if settings.frame_counts:
        samples = _first(samples, settings.frame_counts, start, timeline, settings.fps)
    return replace(samples, source_rate=_source_rate(start, samples.end, timeline))


def _first(samples: Samples, counts: FrameCounts, start: Fraction, timeline: Timeline, fps: Fraction | str) -> Samples:
    if not (count := fitting_count(counts, len(samples.frames))):
        detail = f"the clip has {len(samples.frames)} frames, too few for frame_counts ({spelled(counts)})."
        raise Unfit.of("frame_counts", detail, samples.end)
    if count == len(samples.frames):
        return samples
    end = start + count / fps if isinstance(fps, Fraction) else Fraction(samples.times_us[count], MICROSECONDS)
    return Samples(samples.frames[:count], samples.times_us[:count], samples.rate, end, samples.end - end)


def _source_rate(start: Fraction, end: Fraction, timeline: Timeline) -> float:
    """Return the clip's mean rate in the source: a whole number if that is right but for the rounding of times."""
    shown = timeline.between(start, end)
    steps, length = len(shown) - 1, timeline.time(shown[-1]) - timeline.time(shown[0])
    if not length:
        return float(1 / (end - start))
    whole = round(steps / length)
    rounding = min(SLACK, Fraction(1, length.denominator))
    return float(whole if whole and abs(Fraction(steps, whole) - length) < rounding else steps / length)


def _by_time(start: Fraction, end: Fraction, timeline: Timeline, fps: Fraction, offset: Fraction) -> Samples:
    first = start + offset / fps
    count = math.ceil((end - first) * fps)
    if count < 1:  # The clip ends before its first sample is due, so its last frame stands in.
        frames = [timeline.between(start, end)[-1]]
        return Samples(frames, _own_times(frames, start, timeline), float(fps))
    origin, step = first * MICROSECONDS + Fraction(1, 2), MICROSECONDS / fps
    base, rise = origin.numerator * step.denominator, step.numerator * origin.denominator
    times = [(base + k * rise) // (origin.denominator * step.denominator) for k in range(count)]
    return Samples(timeline.on_screen(first, 1 / fps, count), times, float(fps))


def _by_number(start: Fraction, end: Fraction, timeline: Timeline, shown: range, count: int | None) -> Samples:
    if count is None:
        frames = list(shown)
        length = timeline.time(shown[-1]) - timeline.time(shown[0])
        rate = (len(shown) - 1) / length if length else 1 / (end - start)
    else:
        last = len(shown) - 1
        frames = [shown[j * last // (count - 1) if count > 1 else last // 2] for j in range(count)]
        rate = count / (end - start)
    return Samples(frames, _own_times(frames, start, timeline), float(rate))


def numbered(frames: list[int], start: Fraction, timeline: Timeline) -> Samples:
    """Return these very frames as samples. They have no rate."""
    return Samples(frames, _own_times(frames, start, timeline), 0.0)


def _own_times(frames: list[int], start: Fraction, timeline: Timeline) -> list[int]:
    earliest = round(start * MICROSECONDS)
    return [max(earliest, time) for time in timeline.microseconds(frames)]


def _cheapest(exact: int, time: Fraction, tolerance: Fraction, timeline: Timeline, shown: range) -> int:
    """Return the nearest keyframe within reach, else the earliest anchor, else the exact frame."""
    first = max(shown.start, min(exact, timeline.first_from(time - tolerance)))
    stop = min(shown.stop, max(exact + 1, timeline.first_after(time + tolerance)))

    def within(frames: Sequence[int]) -> Sequence[int]:
        return frames[bisect_left(frames, first) : bisect_left(frames, stop)]

    if keyframes := within(timeline.keyframes):
        return min(keyframes, key=lambda frame: abs(timeline.time(frame) - time))
    return next(iter(within(timeline.anchors)), exact)
