"""Tells the user's own modules from Python's and from installed packages."""

import sys
import sysconfig
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import xxhash

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def is_own(name: str, home: str = "") -> bool:
    """Tell whether the module of this name is the user's. The module `home` counts as theirs even if installed."""
    if name in ("__main__", home):
        return True
    if (top := name.partition(".")[0]) == "clipshard":
        return False
    try:
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    except (ImportError, ValueError):
        return True
    if spec is None:  # It was pickled by value, or made while the program ran.
        return True
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return any(place and not _is_installed(Path(place)) for place in places)


def _is_installed(path: Path) -> bool:
    return path.is_relative_to(_STANDARD_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def own_modules(home: str = "") -> dict[str, ModuleType]:
    """Return the user's modules that have been imported from files."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and name != "__main__"
        and name == module.__name__
        and str(vars(module).get("__file__")).endswith(".py")
        and is_own(name, home)
    }


def file_hash(module: str) -> str | None:
    """Return a hash of the file from which a module is imported, if there is one."""
    try:
        spec = find_spec(module)
        return xxhash.xxh3_64_hexdigest(Path(spec.origin).read_bytes()) if spec and spec.origin else None
    except (ImportError, ValueError, OSError):
        return None


def changed_module(hashes: Iterable[tuple[str, str]]) -> str | None:
    return next((module for module, known in hashes if file_hash(module) not in (known, None)), None)
