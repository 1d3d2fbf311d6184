"""clipshard turns a list of videos into training data, and reads it back."""

from importlib import import_module
from typing import TYPE_CHECKING

from clipshard.errors import BuildError, ClipshardError, DatasetError, StorageError, UsageError, VideoError

__all__ = [
    "BuildError",
    "ClipshardError",
    "Dataset",
    "DatasetError",
    "StorageError",
    "UsageError",
    "VideoError",
    "index",
    "load_video",
]

# Every decoder process imports this module, so the readers are loaded on first use.
_HOMES = {
    "index": "clipshard.dataset.data_frame",
    "Dataset": "clipshard.readers.shards.dataset",
    "load_video": "clipshard.readers.videos.video",
}

if TYPE_CHECKING:
    from clipshard.dataset.data_frame import index
    from clipshard.readers.shards.dataset import Dataset
    from clipshard.readers.videos.video import load_video
else:

    def __getattr__(name: str) -> object:
        if name == "readers":
            return import_module("clipshard.readers")
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'clipshard' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
