"""A source's items by number, and what readers tell of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import UsageError, log
from clipshard.media.units import NEARLY_A_RATE
from clipshard.readers.items.batches import Draft, Item, finished
from clipshard.readers.items.maker import ItemMaker
from clipshard.readers.items.options import Draw
from clipshard.readers.items.shapes import ShapeRule, Shapes
from clipshard.readers.items.targets import LabelLists, balanced_weights, joined
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import TEXT_KINDS


class Items(ABC):
    """A clip gives one item, or with `each`, one for each of its captions or conversations."""

    version: int | None = None

    def __init__(self, maker: ItemMaker, labels: dict[str, int], clips: int) -> None:
        self.maker, self.options, self.labels, self._clips = maker, maker.options, labels, clips
        self.firsts = self._number_texts(maker.options.each) if maker.options.each else None
        """With `each`, the number of each clip's first item, and then the number of items."""
        if (fps := maker.options.fps) and (most := maker.traits.ranges["frame_rate"][1]) < NEARLY_A_RATE * fps:
            message = (
                "%s has at most %g frames a second, so fps=%g repeats frames. Raise the build's or the config's fps."
            )
            log.warning(message, maker.traits.name, most, fps)

    @abstractmethod
    def draft(self, number: int, draw: Draw | None) -> Draft: ...

    @abstractmethod
    def drafts(self, numbers: Sequence[int], draws: Sequence[Draw | None], cores: int = 1) -> list[Draft]:
        """Return the drafts of a batch, using up to so many cores."""

    @abstractmethod
    def _label_lists(self) -> Iterator[LabelLists]:
        """Yield the labels of some clips at a time."""

    @abstractmethod
    def _text_counts(self, kind: int) -> NDArray[np.int64]:
        """Return how many each clip has of one of TEXT_KINDS."""

    @abstractmethod
    def _clip_shapes(self, rule: ShapeRule) -> Shapes: ...

    @cached_property
    def shapes(self) -> Shapes:
        if (rule := ShapeRule.of(self.maker)).is_fixed:
            return np.broadcast_to(np.int64(rule.shape(ClipFacts(0, 0))), len(self))
        shapes = self._clip_shapes(rule)
        return shapes if self.firsts is None else shapes.repeat(np.diff(self.firsts))

    def failures(self) -> dict[str, str]:
        return {}

    def _number_texts(self, kind: str) -> NDArray[np.int64]:
        counts, name = self._text_counts(TEXT_KINDS.index(kind)), self.maker.traits.name
        if not counts.any():
            raise UsageError(f"{name} has no {kind}s, so each={kind!r} would give no items. Set {kind}_column.")
        if lacking := len(counts) - np.count_nonzero(counts):
            log.warning("%s has no %s for %d of its %d clips, which give no item.", name, kind, lacking, len(counts))
        return np.concatenate([[0], np.cumsum(counts)])

    def __len__(self) -> int:
        return self._clips if self.firsts is None else int(self.firsts[-1])

    def place(self, number: int) -> tuple[int, int]:
        """Return the number of an item's clip, and its own among that clip's items."""
        if self.firsts is None:
            return number, 0
        clip = int(np.searchsorted(self.firsts, number, "right")) - 1
        return clip, number - int(self.firsts[clip])

    def read(self, number: int, draw: Draw | None) -> Item:
        return finished(self.draft(number, draw))

    def label_lists(self) -> Iterator[LabelLists]:
        """Yield the labels of some items at a time."""
        if self.firsts is None:
            return self._label_lists()
        (counts, numbers), repeats = joined(self._label_lists()), np.diff(self.firsts)
        starts, counts = np.repeat(np.cumsum(counts) - counts, repeats), np.repeat(counts, repeats)
        shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return iter([(counts, numbers[np.arange(len(shifts)) + shifts])])


class Reader:
    """What the readers' classes tell about their split or their list. None of it takes a shard or a video."""

    _items: Items

    @property
    def version(self) -> int | None:
        """The version of the split that was opened. A list has none."""
        return self._items.version

    @property
    def num_classes(self) -> int:
        """The largest label number of any split in the folder, or of the list, plus 1."""
        return self._items.maker.targets.num_classes

    @property
    def labels(self) -> dict[str, int]:
        """Each label's number, over all splits in the folder, or in the list."""
        return dict(self._items.labels)

    @property
    def class_counts(self) -> NDArray[np.int64]:
        """How many items have each label, by its number."""
        return self._items.maker.targets.counts(self._items.label_lists())

    @property
    def balanced_weights(self) -> NDArray[np.float64]:
        """For each item, the probability with which to draw it so that all classes come equally often."""
        return balanced_weights(joined(self._items.label_lists()))

    @property
    def failures(self) -> dict[str, str]:
        """The reason's code for each row that `on_error="replace"` has replaced so far, in any worker, by its id."""
        return self._items.failures()

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint, so it holds no address.
        return f"{type(self).__name__}{self._items!r}"
