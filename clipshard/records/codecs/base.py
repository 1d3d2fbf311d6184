"""What a field's codec must offer."""

from collections.abc import Sequence
from typing import Any, Protocol

from clipshard.records.fields import Field
from clipshard.records.protos import Parsed


class Codec(Protocol):
    def store(self, example: Any, field: Field, value: Any, times_us: Sequence[int]) -> None:
        """Add a value to a SequenceExample. `times_us` are its steps' times in the source, if it has steps."""

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> Any:
        """Return the value, or only some of its steps. Raise LookupError or ValueError if it is not as declared."""

    def length(self, record: Parsed, field: Field) -> int:
        """Return how many steps the value has, without decoding them."""
