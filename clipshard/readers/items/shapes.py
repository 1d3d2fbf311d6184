"""Tells which items can share a batch, and deals them into batches of one shape."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.readers.items.maker import ItemMaker
from clipshard.readers.items.options import ItemOptions
from clipshard.readers.items.padding import may_be_padded
from clipshard.readers.items.sampling import Paced, Strided
from clipshard.records.facts import ClipFacts

Shapes = NDArray[np.int64]
"""A number for each item. Those of two items are equal if their frames' counts and sizes are."""


@dataclass(frozen=True)
class ShapeRule:
    """How a reader's options shape a clip. A number is None if it is the clip's own, and 0 if no key has it."""

    options: ItemOptions
    steps: int | None
    height: int | None
    width: int | None

    @classmethod
    def of(cls, maker: ItemMaker) -> "ShapeRule":
        specs = ((key, output.spec) for key, output in maker.outputs.items())
        rigid = [
            spec.shape[bool(maker.options.views) :]
            for key, spec in specs
            if not isinstance(spec, dict) and not may_be_padded(key, len(spec.shape))
        ]
        steps = max((shape[0] for shape in rigid), key=lambda count: count is None, default=0)
        size = max((shape[1:3] for shape in rigid if len(shape) > 2), key=lambda sides: None in sides, default=(0, 0))
        return cls(maker.options, steps, *size)

    @property
    def is_fixed(self) -> bool:
        return None not in (self.steps, self.height, self.width)

    def shape(self, facts: ClipFacts) -> int:
        steps, options = self.steps, self.options
        if steps is None and options.fps:
            times = np.array(facts.times_us() or [facts.start_us], np.int64)
            steps = len(Paced(options, times, facts.end_us).grid(0))
        elif steps is None:
            steps = len(Strided(options, facts.frames).grid(0))
        height, width = (
            facts.height if self.height is None else self.height,
            facts.width if self.width is None else self.width,
        )
        return (steps << 17 | height) << 17 | width


def batches_by_shape(order: Iterable[int], shapes: Shapes, size: int, drop_last: bool) -> Iterator[list[int]]:
    """Yield each batch as soon as it is full, and at the end what is left of each shape."""
    waiting: dict[int, list[int]] = defaultdict(list)
    for number in order:
        waiting[shape := shapes.item(int(number))].append(number)
        if len(waiting[shape]) == size:
            yield waiting.pop(shape)
    yield from () if drop_last else waiting.values()


def share_of_rank(batches: list[list[int]], rank: int, world_size: int, drops: bool) -> list[list[int]]:
    """Give every rank as many, by repeating the first batches, or if it `drops`, by leaving out the last."""
    total = len(batches) - len(batches) % world_size if drops else len(batches) + -len(batches) % world_size
    return [batches[turn % len(batches)] for turn in range(rank, total, world_size)]
