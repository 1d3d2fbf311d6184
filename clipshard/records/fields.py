"""The fields that a dataset declares beyond its frames, sound, labels and caption.

Readers, `verify`, `inspect`, the report and exports follow that list, so a new field edits none of them.
"""

from dataclasses import dataclass
from typing import Any, Literal

HEAD = ""
"""The `part` of the fields that come from the manifest."""


@dataclass(frozen=True)
class Field:
    name: str
    """What readers and `keep` call it."""
    key: str
    """The record key of its values."""
    dtype: str
    """NumPy's name for the type that readers give, or `string`."""
    shape: tuple[int | None, ...]
    """Of one step, or of the whole value if it runs by clip. None is a length that differs from clip to clip."""
    runs_by: Literal["clip", "frame", "time"]
    rate: float | None = None
    """Steps a second from the clip's start, for a field that runs by time."""
    part: str = HEAD
    """The name of the derived part that holds it."""
    codec: str = "floats"
    """How its values lie in the record: a key of `records.codecs.CODECS`."""

    @property
    def is_score(self) -> bool:
        """A score is one number a clip. It is also a column of the index."""
        return self.runs_by == "clip" and self.shape == () and self.dtype != "string"

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Field":
        values: dict[str, Any] = content | {"shape": tuple(content["shape"])}
        return cls(**values)
