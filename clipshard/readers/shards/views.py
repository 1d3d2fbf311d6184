"""One clip as a reader's options see it: its views, and the frames and sound that follow them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.entries import Listed
from clipshard.errors import DatasetError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.shards.batches import Undecoded
from clipshard.readers.shards.options import Draw, ItemOptions
from clipshard.readers.shards.sampling import selections
from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.records.views import Region, View, Window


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


class Reading:
    """It reads nothing until a key asks for it."""

    __slots__ = ("_times_us", "contents", "entry", "media", "options", "views")

    def __init__(
        self,
        entry: Listed,
        contents: Contents,
        media: ClipMedia,
        options: ItemOptions,
        steps: Steps,
        draw: Draw | None,
        key_frames: Sequence[int],
        regions: list[Region],
    ) -> None:
        self.entry, self.contents, self.media, self.options = entry, contents, media, options
        """`contents` has the captions and the fields."""
        window, start = steps.window(options, entry.facts), entry.facts.start_us
        self._times_us = times = _Times(media, entry.facts, contents.where)
        time_of = times.of_frame if steps.are_frames else lambda step: start + round(step * MICROSECONDS / window.rate)
        self.views = [
            View(selection, region, window, options.pad, start, time_of)
            for selection in selections(options, steps.count(contents), draw, key_frames)
            for region in regions
        ]

    def frames(self, is_remote: bool) -> Undecoded:
        """Return the frames of the one view, or of all if `views` is set."""
        shape = (len(self.views[0].selection.grid), *self.views[0].region.size, 3)
        dtype = np.dtype(np.float32 if self.options.normalize else np.uint8)
        return Undecoded((len(self.views), *shape) if self.options.views else shape, dtype, self._decode, is_remote)

    def _decode(self, array: NDArray[Any]) -> None:
        """Each frame is decoded once, and no larger than the views need."""
        views, normalization, result = self.views, self.options.normalize, array if self.options.views else array[None]
        uses = defaultdict(list)
        for number, view in enumerate(views):
            result[number, len(view.selection.numbers) :] = 0
            for place, step in enumerate(view.selection.numbers):
                uses[step].append((view.region, result[number, place]))
        steps = sorted(uses)
        factor, images = self.media.reduced_frames(steps, views[0].region.reduction)
        for step, image in zip(steps, images, strict=True):
            for region, target in uses[step]:
                if normalization:
                    normalization.apply(region.take(image, factor), target)
                elif (taken := region.take(image, factor, target)) is not target:
                    target[...] = taken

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
        return view.selection.filled(self._times_us.all()[view.selection.steps])

    def length(self, view: View) -> NDArray[np.int64]:
        return np.array(view.selection.length, np.int64)


@dataclass(slots=True)
class _Times:
    """Those of a clip's frames, which are read when they are first needed."""

    media: ClipMedia
    facts: ClipFacts
    where: str
    found: NDArray[np.int64] | None = None

    def all(self) -> NDArray[np.int64]:
        if self.found is None:
            self.found = np.array(self.media.timestamps(), np.int64)
        if len(self.found) != self.facts.frames:
            raise DatasetError(f"{self.where} does not have the frames that the index lists.")
        return self.found

    def of_frame(self, step: int) -> int:
        return int(self.all()[step])
