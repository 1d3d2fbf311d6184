"""Runs `frame_transform` on a clip's frames."""

from typing import Any

import numpy as np

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.media.sampling import Span
from clipshard.records.formats.base import Image
from clipshard.settings.functions import UserFunction


def transformed(function: UserFunction, frames: Image, span: Span, clip: dict[str, Any] | None) -> Image | None:
    """Return what the function makes of the frames, or None if it drops the clip. `clip` is its second argument."""
    with heartbeat.running_function(function.name, heartbeat.LOADING, span):
        loaded = function.load()
    try:
        with heartbeat.running_function(function.name, clip=span):
            made = loaded(frames) if clip is None else loaded(frames, clip)
    except MemoryError:
        raise VideoError(Reason.OUT_OF_MEMORY, f"{function} needs more memory than decoder_memory_mb.") from None
    except BaseException as error:  # noqa: BLE001 - the user's function may raise anything, or call sys.exit
        raise VideoError(Reason.FUNCTION_FAILED, f"{function} raised {type(error).__name__}: {error}") from None
    if made is None:
        return None
    is_array = isinstance(made, np.ndarray)
    if not (
        is_array and made.dtype == np.uint8 and made.size and made.shape[::3] == (len(frames), 3) and made.ndim == 4
    ):
        found = f"{made.dtype} {list(made.shape)}" if is_array else type(made).__name__
        detail = f"{function} must return uint8 [{len(frames)}, height, width, 3] or None, and returned {found}."
        raise VideoError(Reason.FUNCTION_FAILED, detail)
    return np.ascontiguousarray(made)
