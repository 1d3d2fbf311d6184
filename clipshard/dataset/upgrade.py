"""Brings what earlier releases wrote up to date as it is read, so that nothing else need know of older formats.

`steps/plan/upgrade.py` does the same for the fingerprints by which a rebuild keeps such records.
"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from clipshard.dataset.entries import SCHEMA
from clipshard.records.annotations.fields import text_field
from clipshard.settings import SPECS, plain

LATER_COLUMNS: dict[str, object] = {
    "frame_times": b"",
    **dict.fromkeys(("flip_rows", "flip_columns", "transpose"), False),
    **dict.fromkeys(("uncropped_height", "uncropped_width"), 0),
    "notes": [],
    "revision": 1,
    "parts": [],
    "dropped_by": None,
    "transform_inputs": "",
}
"""The columns that older indexes lack, each with the value that they get."""


def upgraded_description(content: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that came later, and the context columns that format 1 stored without declaring them."""
    if not {"layout", "video_root_path"} <= set(content["settings"]):
        raise ValueError("it lacks settings that every release writes")
    settings = {name: plain(spec.default) for name, spec in SPECS.items()} | content["settings"]
    fields = content.get("fields") or [asdict(text_field(name)) for name in settings["context_columns"]]
    return content | {"settings": settings, "fields": fields}


def upgraded_index(table: Any, names: Iterable[str]) -> Any:
    """Return the table with those of the named columns added that it is too old to have."""
    for name in names:
        if name in LATER_COLUMNS and name not in table.column_names:
            default = pa.scalar(LATER_COLUMNS[name], SCHEMA.field(name).type)
            table = table.append_column(name, pa.repeat(default, len(table)))
    return table
