"""Finds a package's contents by name: so a new kind is one file, and heavy modules are imported when they are used."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any


def kinds_in(package: str, base: type) -> dict[str, Any]:
    """Return the subclass of `base` that each of a package's modules defines, by that module's name."""
    found: dict[str, Any] = {}
    for _, name, _ in pkgutil.iter_modules(importlib.import_module(package).__path__):
        module = importlib.import_module(f"{package}.{name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            is_kind = kind.__module__ == module.__name__ and kind is not base and issubclass(kind, base)
            if is_kind and found.setdefault(name, kind) is not kind:
                raise TypeError(f"{module.__name__} defines two kinds. Give each a file, which is named for it.")
    return found


def on_first_use(package: str, **homes: str) -> Callable[[str], Any]:
    """Return a package's `__getattr__`, which imports each name from its home: `module:`, or `module:name`."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return pkgutil.resolve_name(homes[name])

    return find
