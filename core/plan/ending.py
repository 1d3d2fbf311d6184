"""Asks a decoder process whether a source ends as it should."""

from collections.abc import Iterator
from dataclasses import dataclass

from clipshard.settings import Settings


@dataclass(frozen=True)
class CheckEnd:
    """A decoder process's task, which yields whether the source is cut short, or damaged up to its end."""

    location: str

    def run(self, settings: Settings) -> Iterator[bool]:
        from clipshard.producers import ends_badly

        yield ends_badly(self.location, settings)
