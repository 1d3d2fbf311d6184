"""The settings that drop clips. Changing them decodes only the clips that they let back in."""

from dataclasses import dataclass
from fractions import Fraction

from clipshard.settings.field import optional, seconds, setting, switch, text


@dataclass(frozen=True, kw_only=True)
class CurationSettings:
    """Dropping clips"""

    min_seconds: Fraction | None = setting(None, optional(seconds), "Drop clips, segments and shots that are shorter.")
    keep: str | None = setting(
        None, optional(text), "Drop the clips that fail this condition, such as `motion > 0.02 and black < 0.1`."
    )
    drop_duplicates: bool = setting(False, switch, "Drop the clips that `clipshard duplicates` did not keep.")
