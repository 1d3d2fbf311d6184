"""Loads each model once a process, and runs all of them on one thread.

PyTorch spreads a batch over the cores by itself, so more threads would only compete for them, each with a batch in
memory. With one thread, processors and tokenizers need not be thread-safe either.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from clipshard.errors import UsageError
from clipshard.features.models.checkpoint import Checkpoint
from clipshard.features.models.precision import in_precision

T = TypeVar("T")
Vectors = NDArray[np.float32]

_thread = ThreadPoolExecutor(1, thread_name_prefix="clipshard-models")
_networks: WeakValueDictionary[tuple[Checkpoint, str, torch.dtype], Any] = WeakValueDictionary()
"""Encoders of pictures and of text share one, and one that was loaded only for a comparison is let go."""


def run(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function on the models' thread, and wait for it."""
    return _thread.submit(torch.no_grad()(function), *arguments).result()


@cache
def once(kind: Any, checkpoint: Checkpoint, device: str, precision: str) -> Any:
    """Return this process's one encoder of a kind for a model."""
    return run(_make, kind, checkpoint, device, precision)


@cache  # Two threads may ask at once, and take their turns here.
def _make(kind: Any, checkpoint: Checkpoint, device: str, precision: str) -> Any:
    def make(dtype: torch.dtype) -> Any:
        if (model := _networks.get(key := (checkpoint, device, dtype))) is None:
            model = _networks[key] = _network(*key)
        return kind(checkpoint, model, device)

    with _quietly():
        return in_precision(make, precision, device)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide transformers' report on unused and missing weights. `check_output` finds the ones that matter."""
    logs = transformers.utils.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)


def _network(checkpoint: Checkpoint, device: str, dtype: torch.dtype) -> Any:
    """Return the model itself, without a task's head."""
    _check_device(device)
    checkpoint.check()
    config = checkpoint.load(transformers.AutoConfig)
    if config.model_type == "timm_wrapper" and config.model_args:
        config.model_args.pop("num_classes", None)  # timm saves it, and transformers fails on passing its own too.
    # AutoModel would leave out the projection of a CLIP tower that was saved alone.
    towers = [name for name in config.architectures or () if name.endswith("WithProjection")]
    loader = getattr(transformers, towers[0]) if towers else transformers.AutoModel
    model, report = checkpoint.load(loader, config=config, dtype=dtype, output_loading_info=True)
    missing = set(report["missing_keys"])
    if any(name.startswith("pooler.") for name in missing):
        model.pooler = None  # A classifier's checkpoint, such as ViT's, has none.
    # transformers makes up the weights that a checkpoint lacks. As NaN, they show in any output that depends on them.
    for name, weights in model.named_parameters():
        if name in missing:
            weights.fill_(torch.nan)
    return model.to(device).eval()


def _check_device(device: str) -> None:
    wanted = torch.device(device)
    if wanted.type != "cpu" and (wanted.index or 0) >= torch.get_device_module(wanted).device_count():
        raise UsageError(
            f"A feature has device: {device}, and PyTorch finds no such device on this machine. "
            "Check the driver and PyTorch's build, or set device: cpu."
        )


def check_output(trial: Callable[[], Vectors]) -> Vectors:
    """Return the result of a trial on one input, or raise ValueError if the model's vectors would mean nothing."""
    first = trial()
    if first.ndim != 2 or len(first) != 1:
        raise ValueError(f"it gives {list(first.shape)} for one input, and not one vector")
    if not np.isfinite(first).all():
        raise ValueError("its checkpoint lacks weights that its output depends on, or has NaN among them")
    if not np.allclose(first, trial(), rtol=1e-2, atol=1e-4):
        raise ValueError("its output is random, as that of a model which masks its input is")
    return first


def to_numpy(tensor: Any) -> Vectors:
    """Copy the values, since a view would keep all of a batch's hidden states in memory."""
    return np.array(tensor.float().cpu().numpy(), np.float32)
