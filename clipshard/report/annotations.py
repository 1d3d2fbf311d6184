"""Places a record's boxes on its thumbnails, and its segments and subtitles along its time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import NO_NUMBER
from clipshard.report.pictures import Outline, Thumbnail

_MOST_OUTLINES, _MOST_LANES = 20, 6

Table = Mapping[str, Any]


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
    shown: list[Lane]
    more: int


def towards_boxes(steps: list[int], boxes: Table) -> list[int]:
    """Move each shown frame to the nearest frame with a box, if it is the closest to that one.

    Boxes on a single key frame would otherwise be missed by most strips.
    """
    boxed = np.unique(boxes["frame"])
    owners = np.abs(boxed[:, None] - np.array(steps)).argmin(axis=1)
    return [
        min(boxed[owners == place].tolist(), key=lambda frame: abs(frame - step), default=step)
        for place, step in enumerate(steps)
    ]


def outlined(picture: Thumbnail, step: int, boxes: Table) -> Thumbnail:
    """Return the thumbnail with its frame's boxes. A box that is stored once for each label is drawn once."""
    names: dict[tuple[float, ...], list[str]] = {}
    for row in np.flatnonzero(boxes["frame"] == step):
        track = "" if boxes["track"][row] == NO_NUMBER else f"#{boxes['track'][row]}"
        edges = boxes["box"][row] * np.tile((picture.height, picture.width), 2)
        names.setdefault(tuple(edges.tolist()), []).append(boxes["label_name"][row] or track)
    outlines = tuple(
        Outline(left, top, right - left, bottom - top, ", ".join(filter(None, words)))
        for (top, left, bottom, right), words in list(names.items())[:_MOST_OUTLINES]
    )
    return replace(picture, outlines=outlines)


def lanes(name: str, spans: Table, facts: ClipFacts) -> Lanes:
    """Return the first few spans by time. Those with the same times share a lane."""
    texts: dict[tuple[int, int], list[str]] = {}
    for row, times in enumerate(zip(spans["start_us"].tolist(), spans["end_us"].tolist(), strict=True)):
        words = (spans[column][row] for column in ("label_name", "caption", "text") if column in spans)
        texts.setdefault(times, []).extend(filter(None, words))
    percent = 100 / (facts.end_us - facts.start_us)
    shown = [
        Lane(
            left=(start - facts.start_us) * percent,
            width=(end - start) * percent,
            start=start / MICROSECONDS,
            end=end / MICROSECONDS,
            text=", ".join(dict.fromkeys(texts[start, end])),
        )
        for start, end in sorted(texts)[:_MOST_LANES]
    ]
    return Lanes(name, shown, len(texts) - len(shown))
