"""PyTorch datasets, from shards or straight from videos."""

from typing import TYPE_CHECKING

try:
    from clipshard.readers.pytorch.clips import ClipDataset, collate
except ModuleNotFoundError as error:
    error.add_note("clipshard.readers.pytorch needs an extra: pip install '.[torch]' in clipshard's checkout")
    raise
from clipshard.readers.pytorch.stream import ClipStream

__all__ = ["ClipDataset", "ClipStream", "FramePairDataset", "collate"]

if TYPE_CHECKING:
    from clipshard.readers.pytorch.frame_pairs import FramePairDataset
else:

    def __getattr__(name: str) -> object:
        # Reading shards needs neither FFmpeg nor OpenCV, and each loader worker would pay for them.
        if name != "FramePairDataset":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from clipshard.readers.pytorch.frame_pairs import FramePairDataset

        return FramePairDataset
