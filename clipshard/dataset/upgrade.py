"""Brings what earlier releases wrote up to date as it is read, so that nothing else need know of older formats.

`steps/plan/upgrade.py` does the same for the fingerprints by which a rebuild keeps such records.
"""

from collections.abc import Iterable
from dataclasses import MISSING, asdict
from typing import Any

import pyarrow as pa

from clipshard.dataset.entries import COLUMNS, SCHEMA
from clipshard.dataset.paths import SplitPaths
from clipshard.records.annotations.fields import text_field
from clipshard.settings import SPECS, plain

_DEFAULTS = {each.name: each.default for each in COLUMNS if each.default is not MISSING}
"""What a column gets in an index that is older than it."""


def upgraded_description(content: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that came later, and the context columns that format 1 stored without declaring them."""
    if not {"layout", "video_root_path"} <= set(content["settings"]):
        raise ValueError("it lacks settings that every release writes")
    settings = {name: plain(spec.default) for name, spec in SPECS.items()} | content["settings"]
    fields = content.get("fields") or [asdict(text_field(name)) for name in settings["context_columns"]]
    return content | {"settings": settings, "fields": fields} | ({} if "index" in content else _files(content))


def _files(content: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 have one file of each kind, and describe only the shards."""
    paths, dropped = SplitPaths("", content["split"]), content.get("num_dropped", 0)

    def file(name: str, count: int, checksum: str = "") -> dict[str, Any]:
        return {"name": name, "size": 0, "checksum": checksum, "num_examples": count}

    return {
        "index": [file(paths.index, content["num_examples"], content["index_checksum"])],
        "dropped_index": [file(paths.dropped_index, dropped)] if dropped else [],
        "lists": [file(paths.failures, content["num_failed"]), *([file(paths.dropped, dropped)] if dropped else [])],
    }


def upgraded_index(table: Any, names: Iterable[str]) -> Any:
    """Return the table with those of the named columns added that it is too old to have."""
    for name in names:
        if name in _DEFAULTS and name not in table.column_names:
            default = pa.scalar(_DEFAULTS[name], SCHEMA.field(name).type)
            table = table.append_column(name, pa.repeat(default, len(table)))
    return table
