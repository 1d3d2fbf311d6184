"""One clip as a reader's options see it: its views, and the frames and sound that follow them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import DatasetError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.items.batches import Undecoded
from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.readers.items.sampling import Paced, selections
from clipshard.readers.items.traits import Traits
from clipshard.readers.normalization import Normalization
from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.records.views import Region, View, Window


class Subject(Protocol):
    """What an index, or a row and its video, say of a clip."""

    @property
    def id(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def label(self) -> tuple[int, ...]: ...
    @property
    def facts(self) -> ClipFacts: ...


@dataclass(frozen=True)
class Steps:
    """What `num_frames` and `stride` count: frames, or where there are none, a field's rows or else sound samples."""

    are_frames: bool
    field: Field | None = None

    def count(self, contents: Contents) -> int:
        if self.are_frames:
            return contents.facts.frames
        return contents.length(self.field) if self.field else contents.facts.num_samples

    def window(self, options: ItemOptions, frame_rate: float, sample_rate: int) -> Window:
        rate = float(options.fps or frame_rate) if self.are_frames else (self.field and self.field.rate) or sample_rate
        return Window(options.window_steps, rate, counts_rows=self.field is not None)


class Reading:
    """It reads nothing until a key asks for it."""

    __slots__ = ("_times_us", "contents", "media", "options", "subject", "text", "views")

    def __init__(
        self,
        subject: Subject,
        text: int,
        contents: Contents,
        media: ClipMedia,
        options: ItemOptions,
        steps: Steps,
        draw: Draw | None,
        key_frames: Sequence[int],
        regions: list[Region],
    ) -> None:
        self.subject, self.text, self.contents, self.media, self.options = subject, text, contents, media, options
        """`contents` has the captions and the fields, and `text` numbers the caption or conversation of `each`."""
        facts = subject.facts
        window, start = steps.window(options, facts.frame_rate, facts.sample_rate), facts.start_us
        self._times_us = times = _Times(media, facts, contents.where)
        time_of = times.of_frame if steps.are_frames else lambda step: start + round(step * MICROSECONDS / window.rate)
        paced = Paced(options, times.all(), facts.end_us) if options.fps else None
        self.views = [
            View(selection, region, window, options.pad, start, time_of)
            for selection in selections(options, steps.count(contents), draw, key_frames, paced)
            for region in regions
        ]

    def frames(self, traits: Traits) -> Undecoded:
        """Return the frames of the one view, or of all if `views` is set."""
        first, normalization = self.views[0], self.options.normalize
        shape = (*[len(self.views)] * bool(self.options.views), len(first.selection.grid), *first.region.size, 3)
        fill = partial(self._decode, normalization)
        if traits.decodes_at_once:  # They then travel as bytes, which are a quarter the size of floats.
            self._decode(None, levels := np.empty(shape, np.uint8))
            fill = partial(_copy, levels, [len(view.selection.numbers) for view in self.views], normalization)
        return Undecoded(shape, np.dtype(np.float32 if normalization else np.uint8), fill, traits.is_remote)

    def _decode(self, normalization: Normalization | None, array: NDArray[Any]) -> None:
        """Each frame is decoded once, and no larger than the views need."""
        views, result, uses = self.views, _by_view(array), defaultdict(list)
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
        rate = self.subject.facts.sample_rate
        if not (rate and self.contents.format.stores_sound):
            return np.zeros((len(self.views), 0), np.float32)
        if not (size := self.views[0].window.size(rate)):
            return np.array([self.media.sound()] * len(self.views), np.float32)
        channels = self.subject.facts.audio_channels
        result = np.zeros((len(self.views), size, *[channels] * (channels > 1)), np.float32)
        for row, view in zip(result, self.views, strict=True):
            found = self.media.sound(round(view.first_at(rate)), size)
            assert found is not None
            row[: len(found)] = found
        return result

    def timestamps(self, view: View) -> NDArray[np.int64]:
        return view.selection.filled(self._times_us.all()[view.selection.steps])

    def length(self, view: View) -> NDArray[np.int64]:
        return np.array(view.selection.length, np.int64)


def _by_view(frames: NDArray[Any]) -> NDArray[Any]:
    return frames if frames.ndim == 5 else frames[None]


def _copy(levels: NDArray[Any], lengths: list[int], normalization: Normalization | None, array: NDArray[Any]) -> None:
    """Fill an array with decoded frames, of which each view has so many before its zeros."""
    if normalization is None:
        array[...] = levels
        return
    for frames, length, target in zip(_by_view(levels), lengths, _by_view(array), strict=True):
        target[length:] = 0
        for step in range(length):
            normalization.apply(frames[step], target[step])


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
