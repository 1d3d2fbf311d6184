"""One clip as a reader's options see it: its views, and the frames and sound that follow them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Entry
from clipshard.errors import DatasetError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.shards.options import Draw, ItemOptions
from clipshard.readers.shards.regions import regions
from clipshard.readers.shards.sampling import selections
from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.records.views import View, Window


@dataclass(frozen=True)
class Steps:
    """What `num_frames` and `stride` count: frames, or where there are none, a field's rows or else sound samples."""

    are_frames: bool
    field: Field | None = None

    def count(self, contents: Contents) -> int:
        if self.are_frames:
            return contents.facts.frames
        return contents.length(self.field) if self.field else contents.facts.num_samples

    def window(self, options: ItemOptions, facts: ClipFacts) -> Window:
        rate = facts.frame_rate if self.are_frames else (self.field and self.field.rate) or facts.sample_rate
        return Window(options.window_steps, rate, counts_rows=self.field is not None)


@dataclass(frozen=True)
class Reading:
    entry: Entry
    contents: Contents
    """Has the captions and the fields."""
    media: ClipMedia
    options: ItemOptions
    times_us: NDArray[np.int64]
    """Of all the clip's frames."""
    views: list[View]

    @classmethod
    def of(
        cls,
        entry: Entry,
        contents: Contents,
        media: ClipMedia,
        options: ItemOptions,
        steps: Steps,
        draw: Draw | None,
        key_frames: Sequence[int],
    ) -> "Reading":
        facts, window = entry.facts, steps.window(options, entry.facts)
        times = np.array(media.timestamps() if facts.frames else (), np.int64)
        if len(times) != facts.frames:
            raise DatasetError(f"{contents.where} does not have the frames that the index lists.")
        places, views = regions(options, (facts.height, facts.width), draw), []
        for selection in selections(options, steps.count(contents), draw, key_frames):
            first = int(selection.grid[0]) if len(selection.grid) else 0
            start = (
                int(times[first]) if steps.are_frames else facts.start_us + round(first * MICROSECONDS / window.rate)
            )
            offset = max(start - facts.start_us, 0)
            views += [View(selection, region, window, options.pad, start, offset) for region in places]
        return cls(entry, contents, media, options, times, views)

    def frames(self) -> NDArray[Any]:
        """Return the frames of all views. Each is decoded once, and no larger than the views need."""
        views, normalization = self.views, self.options.normalize
        shape = (len(views), len(views[0].selection.grid), *views[0].region.size, 3)
        result = np.empty(shape, np.float32 if normalization else np.uint8)
        uses = defaultdict(list)
        for number, view in enumerate(views):
            result[number, len(view.selection.steps) :] = 0
            for place, step in enumerate(view.selection.steps.tolist()):
                uses[step].append((number, place))
        steps = sorted(uses)
        factor, images = self.media.reduced_frames(steps, views[0].region.reduction)
        for step, image in zip(steps, images, strict=True):
            for number, place in uses[step]:
                taken = views[number].region.take(image, factor)
                result[number, place] = normalization.apply(taken) if normalization else taken
        return result

    def sound(self) -> NDArray[np.float32]:
        """Return the sound of all views: from each one's first step on, with silence past the clip's end."""
        rate = self.entry.facts.sample_rate
        if not (rate and self.contents.format.stores_sound):
            return np.zeros((len(self.views), 0), np.float32)
        if not (size := self.views[0].window.size(rate)):
            return np.array([self.media.sound()] * len(self.views), np.float32)
        result = np.zeros((len(self.views), size), np.float32)
        for row, view in zip(result, self.views, strict=True):
            found = self.media.sound(round(view.first_at(rate)), size)
            assert found is not None
            row[: len(found)] = found
        return result

    def timestamps(self, view: View) -> NDArray[np.int64]:
        return view.selection.filled(self.times_us[view.selection.steps])

    def length(self, view: View) -> NDArray[np.int64]:
        return np.array(view.selection.length, np.int64)
