"""The tasks by which a decoder process makes a row's item or its shape. Only that process imports the decoder."""

from collections.abc import Iterator
from dataclasses import dataclass

from clipshard import heartbeat
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.maker import ItemMaker
from clipshard.readers.items.options import Draw
from clipshard.readers.items.shapes import ShapeRule
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.recipe import Recipe


@dataclass(frozen=True)
class MakeItem:
    row: Row
    text: int
    draw: Draw | None
    recipe: Recipe
    maker: ItemMaker

    def run(self, _: Settings) -> Iterator[Draft]:
        with heartbeat.waiting_for_storage():
            from clipshard.readers.lists.decoding import draft_of

        yield draft_of(self)


@dataclass(frozen=True)
class FindShape:
    row: Row
    rule: ShapeRule
    settings: Settings

    def run(self, _: Settings) -> Iterator[int]:
        with heartbeat.waiting_for_storage():
            from clipshard.readers.lists.decoding import facts_of_row

        yield self.rule.shape(facts_of_row(self.row, self.settings))
