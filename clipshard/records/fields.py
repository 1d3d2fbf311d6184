"""The fields that a dataset declares beyond its frames, sound, labels and caption.

Readers, `verify`, `inspect`, the report and exports follow that list, and ask each field's type what to do.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from clipshard.discovery import kinds_in
from clipshard.errors import DatasetError

if TYPE_CHECKING:
    from clipshard.records.field_type import FieldType

FieldTable = dict[str, Any]
HEAD = ""
"""The `part` of the fields that come from the manifest."""


@cache
def field_types() -> "dict[str, FieldType]":
    """Return the types, by the names of their files in `records/types/`."""
    from clipshard.records.field_type import FieldType

    return {name: kind() for name, kind in kinds_in("clipshard.records.types", FieldType).items()}


@dataclass(frozen=True)
class Field:
    name: str
    """What readers and `keep` call it."""
    key: str
    """The record key of its values."""
    dtype: str
    """NumPy's name for the type that readers give, `string`, or `object` for anything else."""
    shape: tuple[int | None, ...]
    """Of one step, or of the whole value if it runs by clip. None is a length that differs from clip to clip."""
    runs_by: Literal["clip", "frame", "time"]
    rate: float | None = None
    """Steps a second from the clip's start, for a field that runs by time."""
    part: str = HEAD
    """The name of the derived part that holds it."""
    codec: str = "floats"
    """The name of its type."""

    @property
    def type(self) -> "FieldType":
        if self.codec not in field_types():
            raise DatasetError(f"The field {self.name} has the type {self.codec!r}. Upgrade clipshard to use it.")
        return field_types()[self.codec]

    @property
    def is_score(self) -> bool:
        """A score is one number a clip. It is also a column of the index."""
        return self.type.is_score(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Field":
        values: dict[str, Any] = content | {"shape": tuple(content["shape"])}
        return cls(**values)
