"""Decides whether a model runs in bfloat16."""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

LEAST_COSINE = 0.9992
"""Of a model's vectors in bfloat16 and in float32, on trial inputs. It leaves some room above the promised 0.999."""


def has_bfloat16(device: str) -> bool:
    """Tell whether a device multiplies bfloat16 natively. Where that is emulated, it is several times slower."""
    if device.startswith("cuda"):
        return bool(torch.cuda.get_device_capability(device)[0] >= 8)
    if device != "cpu" or not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return False
    if platform.machine() == "aarch64":
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # On x86 this counts emulation too.
    return torch.cpu._is_avx512_bf16_supported()


def in_precision(make: Callable[[torch.dtype], Any], precision: str, device: str) -> Any:
    """Return an encoder in the precision that is asked for. Under `auto`, bfloat16 must be both fast and faithful."""
    if precision != "auto":
        return make(getattr(torch, precision))
    exact = make(torch.float32)
    if not has_bfloat16(device):
        return exact
    try:
        fast = make(torch.bfloat16)
        found, expected = fast.trials(), exact.trials()
    except (RuntimeError, TypeError, ValueError):  # Some operations have no form in bfloat16, and some overflow.
        return exact
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return fast if ((found * expected).sum(axis=1) >= LEAST_COSINE * lengths).all() else exact
