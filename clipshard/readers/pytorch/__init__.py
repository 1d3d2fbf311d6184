"""PyTorch datasets, from shards or straight from videos."""

from typing import TYPE_CHECKING

from clipshard.discovery import on_first_use

try:
    from clipshard.readers.pytorch.clips import ClipDataset
except ModuleNotFoundError as error:
    error.add_note("clipshard.readers.pytorch needs an extra: pip install '.[torch]' in clipshard's checkout")
    raise
from clipshard.readers.pytorch.collating import collate
from clipshard.readers.pytorch.data_loader import loader
from clipshard.readers.pytorch.stream import ClipStream

__all__ = ["ClipDataset", "ClipStream", "FramePairDataset", "collate", "loader"]

if TYPE_CHECKING:
    from clipshard.readers.pytorch.frame_pairs import FramePairDataset
else:  # Reading shards needs neither FFmpeg nor OpenCV, and each loader worker would pay for them.
    __getattr__ = on_first_use(__name__, FramePairDataset=f"{__name__}.frame_pairs:FramePairDataset")
