"""The GPU that features ask Dataflow for, with a machine that can have it."""

import re
from dataclasses import dataclass

from clipshard.errors import UsageError

_USUAL = "type:nvidia-l4;count:1"
_DRIVER = "install-nvidia-driver"

_N1 = ("n1-standard-8", r"n1-[\w-]+|custom-[\w-]+")
_MACHINES: dict[str, dict[int, tuple[str, str]]] = {
    "nvidia-l4": {
        1: ("g2-standard-8", r"g2-(standard|custom)-(4|8|12|16|32)(-\d+)?"),
        **{count: (f"g2-standard-{12 * count}", rf"g2-custom-{12 * count}-\d+") for count in (2, 4, 8)},
    },
    "nvidia-tesla-a100": {count: (f"a2-highgpu-{count}g", "") for count in (1, 2, 4, 8)} | {16: ("a2-megagpu-16g", "")},
    "nvidia-a100-80gb": {count: (f"a2-ultragpu-{count}g", "") for count in (1, 2, 4, 8)},
    "nvidia-h100-80gb": {count: (f"a3-highgpu-{count}g", f"a3-edgegpu-{count}g") for count in (1, 2, 4, 8)},
    "nvidia-h100-mega-80gb": {8: ("a3-megagpu-8g", "")},
    "nvidia-tesla-t4": dict.fromkeys((1, 2, 4), _N1),
    "nvidia-tesla-p4": dict.fromkeys((1, 2, 4), _N1),
    "nvidia-tesla-v100": dict.fromkeys((1, 2, 4, 8), _N1),
}
"""By a GPU's type and count: the machine type to take, and a pattern of the others that can have it."""


@dataclass(frozen=True)
class Accelerator:
    type: str
    count: int
    machine_type: str
    driver: str
    more: tuple[str, ...]
    """Further options, which are passed on as they are."""

    @classmethod
    def of(cls, setting: str | None) -> "Accelerator":
        """Complete the `accelerator` setting. Raise UsageError for a request that Dataflow can't meet."""
        words = [word.strip() for word in (setting or _USUAL).split(";") if word.strip()]
        options = {name: value for name, _, value in (word.partition(":") for word in words)}
        gpu, count = options.pop("type", ""), options.pop("count", "1")
        if not gpu or not re.fullmatch("[1-9][0-9]?", count):
            raise UsageError(f"accelerator must name a GPU and how many, as in {_USUAL!r}, not {setting!r}.")
        # The default driver may be too old for the CUDA that PyTorch brings.
        driver = options.pop(_DRIVER, "") or "latest"
        if driver not in ("default", "latest"):
            raise UsageError(f"accelerator: the version after {_DRIVER} must be default or latest, not {driver!r}.")
        machine_type = _machine_type(gpu, int(count), options.pop("machine_type", ""))
        return cls(gpu, int(count), machine_type, driver, tuple(w for w in words if w.partition(":")[0] in options))

    @property
    def hint(self) -> str:
        """Beam's resource hint, in the order that Dataflow needs. Its machine type beats the job's own."""
        own = (f"type:{self.type}", f"count:{self.count}", f"machine_type:{self.machine_type}")
        return ";".join([*own, f"{_DRIVER}:{self.driver}", *self.more])


def _machine_type(gpu: str, count: int, given: str) -> str:
    if gpu not in _MACHINES:
        if given:
            return given
        raise UsageError(
            f"accelerator: no machine type is known for {gpu!r}. Add ;machine_type:NAME, or take one of "
            f"{', '.join(_MACHINES)}."
        )
    if count not in _MACHINES[gpu]:
        counts = " or ".join(map(str, _MACHINES[gpu]))
        raise UsageError(f"accelerator: no machine has {count} of {gpu}. Set its count to {counts}.")
    usual, others = _MACHINES[gpu][count]
    if given and given != usual and not re.fullmatch(others, given):
        raise UsageError(f"accelerator: the machine type {given} can't have {count} of {gpu}. Take {usual}.")
    return given or usual
