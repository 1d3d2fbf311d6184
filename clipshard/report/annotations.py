"""Places a record's boxes on its thumbnails, and its segments and subtitles along its time."""

from dataclasses import dataclass, replace

import numpy as np

from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import Outlines, TimedWords
from clipshard.records.fields import Field
from clipshard.report.pictures import Outline, Thumbnail

_MOST_OUTLINES, _MOST_LANES = 20, 6


@dataclass(frozen=True)
class Lane:
    """A segment or a subtitle. `left` and `width` are percentages of the clip."""

    left: float
    width: float
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Lanes:
    name: str
    style: str
    shown: list[Lane]
    more: int


def towards_boxes(steps: list[int], boxes: Outlines) -> list[int]:
    """Move each shown frame to the nearest frame with a box, if it is the closest to that one.

    Boxes on a single key frame would otherwise be missed by most strips.
    """
    boxed = np.unique(np.array([frame for frame, _, _ in boxes.boxes], np.int64))
    owners = np.abs(boxed[:, None] - np.array(steps)).argmin(axis=1)
    return [
        min(boxed[owners == place].tolist(), key=lambda frame: abs(frame - step), default=step)
        for place, step in enumerate(steps)
    ]


def outlined(picture: Thumbnail, step: int, boxes: Outlines) -> Thumbnail:
    """Return the thumbnail with its frame's boxes. A box that is stored once for each label is drawn once."""
    names: dict[tuple[float, ...], list[str]] = {}
    for frame, edges, words in boxes.boxes:
        if frame == step:
            names.setdefault(tuple(np.multiply(edges, 2 * [picture.height, picture.width]).tolist()), []).append(words)
    outlines = tuple(
        Outline(left, top, right - left, bottom - top, ", ".join(filter(None, words)))
        for (top, left, bottom, right), words in list(names.items())[:_MOST_OUTLINES]
    )
    return replace(picture, outlines=outlines)


def lanes(field: Field, timeline: TimedWords, facts: ClipFacts) -> Lanes:
    """Return the first few spans by time. Those with the same times share a lane."""
    texts: dict[tuple[int, int], list[str]] = {}
    for start, end, words in timeline.spans:
        texts.setdefault((start, end), []).append(words)
    percent = 100 / (facts.end_us - facts.start_us)
    shown = [
        Lane(
            left=(start - facts.start_us) * percent,
            width=(end - start) * percent,
            start=start / MICROSECONDS,
            end=end / MICROSECONDS,
            text=", ".join(filter(None, dict.fromkeys(texts[start, end]))),
        )
        for start, end in sorted(texts)[:_MOST_LANES]
    ]
    return Lanes(field.name, field.codec, shown, len(texts) - len(shown))
