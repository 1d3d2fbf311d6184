"""The base of the kinds that run a model."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import UsageError
from clipshard.features.base import ClipView, Feature
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.features.options import matching, option
from clipshard.records.formats.base import Image
from clipshard.settings.field import choice, text

_EXTRA = ("transformers", "torch", "torchvision", "PIL")
_DEVICE = matching(r"cpu|mps|cuda(:\d+)?", "cpu, cuda, cuda:NUMBER or mps")


@dataclass(frozen=True, kw_only=True)
class ModelFeature(Feature):
    # The checkpoint stands for the model in the fingerprint, so a folder may move.
    model: str = option(text, decides_values=False)
    device: str = option(_DEVICE, "cpu", decides_values=False)
    precision: str = option(choice("auto", "float32", "bfloat16"), "auto", decides_values=False)
    _checkpoint: Checkpoint | None = None

    cost = 3
    has_one_shape = True

    @abstractmethod
    def load(self, checkpoint: Checkpoint, device: str) -> Any:
        """Return what runs the model, by way of `runtime.once`."""

    @property
    def encoder(self) -> Any:
        assert self._checkpoint, "a build pins its features first"
        with self._explaining():
            return self.load(self._checkpoint, self.device)

    @property
    def wants_gpu(self) -> bool:
        return self.device.startswith("cuda")

    def pinned(self) -> Self:
        with self._explaining():
            checkpoint = Checkpoint.find(self.model)
            self.load(checkpoint, "cpu")  # The machine that launches a job need not have the workers' GPU.
        return dataclasses.replace(self, _checkpoint=checkpoint)

    def revision(self) -> str:
        assert self._checkpoint, "a build pins its features first"
        return self._checkpoint.revision

    def set_up(self) -> None:
        _ = self.encoder

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        if not all(map(find_spec, _EXTRA)):
            raise UsageError(
                f"The feature {self.name} needs an extra: pip install '.[models]' in clipshard's checkout."
            )
        try:
            yield
        except UsageError:
            raise
        except Exception as error:  # transformers and the Hub's client raise errors of every type.
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            if "trust_remote_code" in cause:
                cause = "it needs code of its own, which clipshard never runs. Call it from a `python` feature"
            raise UsageError(f"The feature {self.name} can't use the model {self.model}: {cause}.") from error


class FrameModelFeature(ModelFeature):
    """Embeds each frame. The features of a clip that share a model share that work."""

    needs_frames = True

    def load(self, checkpoint: Checkpoint, device: str) -> Any:
        from clipshard.features.models import images, runtime

        return runtime.once(images.ImageEncoder, checkpoint, device, self.precision)

    @property
    def batch_size(self) -> int:
        return frames_in_a_batch(self.device)

    def prepare(self, clip: ClipView) -> Iterable[Image]:
        return () if self.encoder in clip.shared else clip.frames()

    def infer(self, batch: Sequence[Image]) -> Sequence[Any]:
        return list(self.encoder.embed(batch))

    def vectors(self, clip: ClipView, outputs: Sequence[Any]) -> NDArray[np.float32]:
        """Return [frames, D], in `finish`."""
        return np.asarray(clip.shared.setdefault(self.encoder, outputs))


def frames_in_a_batch(device: str) -> int:
    """A processor gains nothing from more than a few, and a batch that is part empty costs as much as a full one."""
    return 4 if device == "cpu" else 16
