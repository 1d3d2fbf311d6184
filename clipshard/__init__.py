"""clipshard turns a list of videos into training data, and reads it back."""

from typing import TYPE_CHECKING

from clipshard.discovery import on_first_use
from clipshard.errors import BuildError, ClipshardError, DatasetError, StorageError, UsageError, VideoError

__all__ = [
    "BuildError",
    "ClipshardError",
    "Dataset",
    "DatasetError",
    "Mix",
    "StorageError",
    "UsageError",
    "VideoError",
    "index",
    "load_video",
]

if TYPE_CHECKING:
    from clipshard.dataset.data_frame import index
    from clipshard.readers.dataset import Dataset
    from clipshard.readers.mix import Mix
    from clipshard.readers.videos.video import load_video
else:  # Every decoder process imports this module, so the readers are loaded on first use.
    __getattr__ = on_first_use(
        __name__,
        readers="clipshard.readers:",
        index="clipshard.dataset.data_frame:index",
        Dataset="clipshard.readers.dataset:Dataset",
        Mix="clipshard.readers.mix:Mix",
        load_video="clipshard.readers.videos.video:load_video",
    )

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
