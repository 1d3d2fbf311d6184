"""One record as a reader's options see it: which steps, which stretch of time and which part of the picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Entry
from clipshard.errors import DatasetError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.shards.options import Draw, ItemOptions
from clipshard.readers.shards.regions import Region, regions
from clipshard.readers.shards.sampling import Selection, selections
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents


@dataclass(frozen=True)
class Steps:
    """What `num_frames` and `stride` count: frames, or where there are none, a field's rows or else sound samples."""

    are_frames: bool
    field: Field | None = None

    def rate(self, facts: ClipFacts) -> float:
        if self.are_frames:
            return facts.frame_rate
        return self.field.rate if self.field and self.field.rate else facts.sample_rate

    def count(self, contents: Contents) -> int:
        if self.are_frames:
            return contents.facts.frames
        return contents.length(self.field) if self.field else contents.facts.num_samples

    def window_size(self, options: ItemOptions, facts: ClipFacts, rate: float) -> int | None:
        """Return how many values at this rate last as long as a window, or None if items have the whole clip."""
        return options.window_steps and max(round(options.window_steps * rate / self.rate(facts)), 1)


@dataclass(frozen=True)
class View:
    """An item is one view, or a stack of them if `views` is set."""

    selection: Selection
    region: Region
    start_us: int
    """The time of its first step, in the source."""


@dataclass(frozen=True)
class Reading:
    entry: Entry
    contents: Contents
    options: ItemOptions
    steps: Steps
    times_us: NDArray[np.int64]
    """Of all the clip's frames."""
    views: list[View]

    @classmethod
    def of(
        cls,
        entry: Entry,
        contents: Contents,
        options: ItemOptions,
        steps: Steps,
        draw: Draw | None,
        key_frames: Sequence[int],
    ) -> "Reading":
        facts = entry.facts
        times = np.array(contents.timestamps() if facts.frames else (), np.int64)

        def start_us(step: int) -> int:
            return (
                int(times[step])
                if steps.are_frames
                else facts.start_us + round(step * MICROSECONDS / steps.rate(facts))
            )

        if (contents.frame_count(), len(times), tuple(contents.label_numbers)) != (
            facts.frames,
            facts.frames,
            entry.label,
        ):
            raise DatasetError(f"{contents.where} does not have the frames and labels that the index lists.")
        places = regions(options, (facts.height, facts.width), draw)
        views = [
            View(selection, region, start_us(int(selection.grid[0]) if len(selection.grid) else 0))
            for selection in selections(options, steps.count(contents), draw, key_frames)
            for region in places
        ]
        return cls(entry, contents, options, steps, times, views)

    def window_size(self, rate: float) -> int | None:
        return self.steps.window_size(self.options, self.entry.facts, rate)

    def offset(self, view: View, rate: float) -> float:
        """Return how many values at this rate lie between the clip's start and the view's."""
        return max(view.start_us - self.entry.facts.start_us, 0) * rate / MICROSECONDS
