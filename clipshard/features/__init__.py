"""Values that are computed from a clip's frames or sound, and stored in a part of the record each."""

from clipshard.features.audio_embedding import AudioEmbedding
from clipshard.features.base import Feature
from clipshard.features.caption_match import CaptionMatch
from clipshard.features.image_embedding import ImageEmbedding
from clipshard.features.log_mel import LogMel
from clipshard.features.optical_flow import OpticalFlow
from clipshard.features.python import Python
from clipshard.features.quality import Quality

KINDS: dict[str, type[Feature]] = {
    "log_mel": LogMel,
    "image_embedding": ImageEmbedding,
    "audio_embedding": AudioEmbedding,
    "optical_flow": OpticalFlow,
    "quality": Quality,
    "caption_match": CaptionMatch,
    "python": Python,
}
"""By the names that the `features` setting takes."""
