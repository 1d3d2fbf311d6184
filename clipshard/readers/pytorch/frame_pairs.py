"""Samples for next-frame prediction, straight from videos."""

from collections.abc import Callable
from typing import Any, Literal, SupportsIndex

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from clipshard.errors import UsageError
from clipshard.media.picture.geometry import Image
from clipshard.readers.arguments import checked_seed, position, positive
from clipshard.readers.epochs import Epochs
from clipshard.readers.videos.opening import settings_for
from clipshard.readers.videos.samples import Intervals, Pattern, Portion, SampleList, Videos, intervals_of


class FramePairDataset(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Pairs of `n_frames` frames and the `n_frames` that follow, each float32 [n_frames, 3, H, W] in 0..1.

    `videos` and `intervals` are lists in the same order, or dicts with the same keys.

    Sample i of a video starts `i * sample_step * skip_step` frames into its interval, and its frames are `sample_step`
    apart. `transform` makes a tensor of each frame's PIL image. `split` keeps the first or the last part of each
    interval. Other keywords are a build's settings for the picture and for links, such as `download_cache`.
    """

    def __init__(
        self,
        videos: Videos,
        intervals: Intervals = None,
        n_frames: int = 3,
        sample_step: int = 2,
        skip_step: int = 3,
        transform: Callable[[Any], Any] | None = None,
        *,
        random_offset: bool = False,
        seed: int = 0,
        split: Literal["train", "test"] | None = None,
        test_fraction: float = 0.2,
        **settings: Any,
    ) -> None:
        step = positive("sample_step", sample_step)
        self._transform = transform
        self._samples = SampleList(
            intervals_of(videos, intervals),
            Pattern(2 * positive("n_frames", n_frames), step, step * positive("skip_step", skip_step)),
            Portion.of(split, test_fraction),
            checked_seed(seed) if random_offset else None,
            settings_for("FramePairDataset", {"short_side": "native"}, settings),
        )
        self._epochs = Epochs(len(self._samples))

    def set_epoch(self, epoch: int) -> None:
        """With `random_offset`, draw new offsets. The number of samples stays the same."""
        self._epochs.set(epoch)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: SupportsIndex) -> tuple[torch.Tensor, torch.Tensor]:
        number = position(index, len(self))
        images = self._samples.decode(number, self._epochs.of_item(number))
        frames = _scaled(images) if self._transform is None else _transformed(images, self._transform)
        return frames[: len(images) // 2], frames[len(images) // 2 :]


def _scaled(images: list[Image]) -> torch.Tensor:
    frames = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    for frame, image in zip(frames, images, strict=True):
        for plane, levels in zip(frame, cv2.split(image), strict=True):
            np.divide(levels, 255, out=plane, dtype=np.float32)
    return torch.from_numpy(frames)


def _transformed(images: list[Image], transform: Callable[[Any], Any]) -> torch.Tensor:
    from PIL.Image import fromarray

    state, frames = torch.get_rng_state(), []
    for image in images:
        torch.set_rng_state(state)  # A random crop or flip must be the same in all frames, or it looks like motion.
        made = transform(fromarray(image))
        if not isinstance(made, torch.Tensor | np.ndarray):
            raise UsageError(f"transform must return a tensor or an array, not {type(made).__name__}.")
        frames.append(made if isinstance(made, torch.Tensor) else torch.tensor(made))
    return torch.stack(frames)
