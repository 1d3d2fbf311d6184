"""Spares the `clipshard` command the modules that Beam and Arrow import if they find them, and can do without."""

import sys

from clipshard.settings import Settings

_UNUSED = ("pandas", "pymongo", "IPython")
_TEXT_LISTS = (".csv", ".tsv", ".txt", ".json", ".jsonl")
"""Arrow needs pandas for some of Parquet's values."""


class _Hider:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _UNUSED:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide_unused_modules(settings: Settings, beam_flags: list[str]) -> None:
    """Hide them for the rest of the process, unless the build may run code that wants them."""
    lists = [settings.csv_path] if isinstance(settings.csv_path, str) else settings.csv_path or ()
    is_plain = not (beam_flags or settings.beam or settings.features or settings.frame_transform or settings.verbose)
    if is_plain and all(path.lower().endswith(_TEXT_LISTS) for path in lists):
        sys.meta_path.insert(0, _Hider)
