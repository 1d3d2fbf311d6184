"""Readers for training loops. Each module loads on first use, and only the framework that it serves."""

from clipshard.discovery import on_first_use

__all__ = ["audioset", "pytorch", "tf_data"]
__getattr__ = on_first_use(__name__, **{name: f"{__name__}.{name}:" for name in __all__})
