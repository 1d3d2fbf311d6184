"""One video as the input of a CLIP-style model."""

import os
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.media.decoding import limits
from clipshard.media.decoding.interface import DecodePass, first_trusted
from clipshard.media.decoding.output import into_lists
from clipshard.readers.normalization import Normalization, Normalize
from clipshard.readers.videos.media import VideoMedia
from clipshard.readers.videos.opening import (
    Time,
    decoding,
    location_of,
    naming,
    open_video,
    renderer_for,
    settings_for,
    span_of,
)
from clipshard.settings.config import Config
from clipshard.settings.field import checked

_FOR_A_CLIP = (
    *("fps", "num_frames", "max_frames", "frame_counts", "sample_offset", "time_tolerance"),
    *("crop_bars", "max_record_mb"),
)


def load_video(
    path: str | os.PathLike[str],
    config: Config = "clip",
    *,
    start: Time = None,
    end: Time = None,
    normalize: Normalize = "clip",
    **settings: Any,
) -> tuple[NDArray[Any], int]:
    """Return a video's frames as float32 [max_frames, 3, height, width], and how many of them are real.

    They are normalised, and then padded with zeros. With `normalize=None` they stay uint8. `config` and the keywords
    are those of a build. Raises VideoError for a bad file, and UsageError for a bad argument.
    """
    chosen, location = settings_for("load_video", config, settings, _FOR_A_CLIP), location_of(path)
    span, normalization = span_of(start, end, location), checked("normalize", normalize, Normalization.of)

    def read(attempt: DecodePass) -> tuple[NDArray[Any], int]:
        media = VideoMedia.sampled(attempt, span, chosen)
        count, frames = len(media.timestamps()), np.zeros(0)
        for at, image in enumerate(media.frames()):
            if not at:
                limits.check_record_size(count * image.nbytes, media.end - media.start, chosen)
                shape = (chosen.max_frames or count, 3, *image.shape[:2])
                frames = np.zeros(shape, np.float32 if normalization else np.uint8)
            frames[at] = (normalization.apply(image) if normalization else image).transpose(2, 0, 1)
        return frames, count

    with naming(location), closing(open_video(location, chosen)) as file, decoding(file, chosen) as decoder:
        limits.foresee_size(decoder, span, into_lists(renderer_for(chosen).rgb), chosen)
        return first_trusted(decoder, span, read, confirms=True)
