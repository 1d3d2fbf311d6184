"""Readers for training loops. Each module loads on first use, and only the framework that it serves."""

from importlib import import_module
from types import ModuleType

__all__ = ["audioset", "pytorch", "tf_data"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
