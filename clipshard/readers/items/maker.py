"""Makes the item of any one clip, as a reader's options ask."""

from functools import cached_property
from typing import Any

from clipshard.errors import UsageError
from clipshard.media.units import MICROSECONDS
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.keys import ItemKey, ItemKeys
from clipshard.readers.items.options import Draw, ItemOptions
from clipshard.readers.items.regions import regions
from clipshard.readers.items.targets import Targets
from clipshard.readers.items.traits import Traits
from clipshard.readers.items.views import Reading, Steps, Subject
from clipshard.records.clip_media import ClipMedia
from clipshard.records.record_format import Contents
from clipshard.text import some

_MOST_PADDING = 4
"""A window that is this many times as long as any clip was meant in another unit."""


class ItemMaker:
    """It does not grow with the number of clips, so it can go to another process with each of them."""

    def __init__(self, traits: Traits, options: ItemOptions, targets: Targets) -> None:
        self.traits, self.options, self.targets = traits, options, targets
        self.steps = self._choose_steps()
        fields = {field.name: field for field in traits.fields}
        self._fields = [fields[key] for key in self.outputs if key in fields]
        has_pixels = traits.format.stores_frames or any(field.type.lies_on_picture for field in traits.fields)
        if not has_pixels and (options.crop or options.flip or options.normalize):
            raise UsageError(
                f"{traits.name} stores no frames, so crop, scale, flip and normalize would change nothing."
            )

    @cached_property
    def outputs(self) -> dict[str, ItemKey]:
        listing = ItemKeys(self.traits, self.options, self.steps, self.targets)
        possible = listing.all()
        keys = self.options.keys or listing.usual(possible)
        if unknown := [key for key in keys if key not in possible]:
            raise UsageError(f"{self.traits.name} has no {some(unknown)}. Its keys are {some(sorted(possible), 100)}.")
        return {key: possible[key] for key in keys}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "outputs"}  # It holds lambdas.

    def _choose_steps(self) -> Steps:
        if self.traits.ranges["frames"][0]:
            return Steps(are_frames=True)
        options, name = self.options, self.traits.name
        if options.fps:
            raise UsageError(f"{name} has sound alone, so it has no frames for fps to choose.")
        timed = [each for each in self.traits.fields if each.runs_by == "time"]
        asked = [each for each in timed if not options.keys or each.name in options.keys]
        if not asked and (options.stride > 1 or options.sampling == "segments"):
            raise UsageError(f"{name} has sound alone, so stride and sampling='segments' have nothing to skip.")
        counted = min(timed, key=lambda field: field.rate or 0, default=None)
        if counted and counted.rate and counted not in asked:
            seconds = (options.window_steps or 0) / counted.rate
            longest = self.traits.ranges["length_us"][1] / MICROSECONDS
            if seconds > _MOST_PADDING * longest:
                raise UsageError(
                    f"{name} has no frames, so num_frames counts the rows of {counted.name}, {counted.rate:g} a "
                    f"second. {options.num_frames:,} make {seconds:g} s, and its longest clip has {longest:g} s. "
                    "Lower num_frames."
                )
        return Steps(are_frames=False, field=counted)

    @property
    def gives_label_numbers(self) -> bool:
        return "label" in self.outputs or any("label" in getattr(each.type, "columns", ()) for each in self._fields)

    def fits(self, height: int, width: int) -> bool:
        """Tell whether frames of this size are large enough for the crop."""
        crop = self.options.crop
        return crop is None or self.options.scale is not None or (crop[0] <= height and crop[1] <= width)

    def misfit(self, frames: str) -> str:
        """Return the message for the frames that these words describe, which are not."""
        assert self.options.crop
        height, width = self.options.crop
        return f"A crop of {height}x{width} does not fit {frames}. Crop less, set scale, or use larger frames."

    def draft(self, subject: Subject, contents: Contents, media: ClipMedia, draw: Draw | None, text: int) -> Draft:
        """Return the draft of a clip whose frames and sound come from `media`, and all else from `contents`.

        `text` is the number of the caption or the conversation that `each` makes the item of.
        """
        key_frames = sorted({frame for field in self._fields for frame in field.type.key_frames(contents, field)})
        places = regions(self.options, (subject.facts.height, subject.facts.width), draw)
        reading = Reading(subject, text, contents, media, self.options, self.steps, draw, key_frames, places)
        return Draft({key: output.read(reading) for key, output in self.outputs.items()})
