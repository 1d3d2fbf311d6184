"""The arguments that the readers share, declared and checked once."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypedDict

import numpy as np

from clipshard.errors import UsageError
from clipshard.readers.normalization import Normalization, Normalize
from clipshard.records.rows import TEXT_KINDS
from clipshard.settings import SPECS
from clipshard.settings.field import Parser, T, checked, choice, exact, frame_rate, setting, specs, switch, whole


class ItemArguments(TypedDict, total=False):
    """docs/readers.md explains each."""

    keys: Sequence[str] | None
    num_frames: int | None
    stride: int
    fps: float | Fraction | str | None
    sampling: Literal["window", "segments"]
    pad: Literal["last", "zeros"]
    crop: int | tuple[int, int] | None
    scale: float | tuple[float, float] | None
    flip: bool
    views: tuple[int, int] | None
    normalize: Normalize
    one_hot: bool
    augment: bool
    each: Literal["caption", "conversation"] | None
    version: int | None


def _pair(value: Any, parse: Parser[T], expected: str) -> tuple[T, T]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(expected)
    return parse(value[0]), parse(value[1])


def _crop(value: Any) -> tuple[int, int]:
    return _pair(value if isinstance(value, tuple | list) else 2 * [value], whole(1), "a side or (height, width)")


def _scale(value: Any) -> float | tuple[float, float]:
    share = exact("a share of the picture's area, above 0 and at most 1", lambda number: 0 < number <= 1)
    if not isinstance(value, tuple | list):
        return float(share(value))
    least, most = map(float, _pair(value, share, "a number or (least, most)"))
    if least > most:
        raise ValueError("(least, most)")
    return least, most


def _keys(value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, tuple | list) or not names or not all(isinstance(name, str) for name in names):
        raise ValueError("a list of one or more names")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class ItemOptions:
    keys: tuple[str, ...] | None = setting(None, _keys)
    num_frames: int | None = setting(None, whole(1))
    stride: int = setting(1, whole(1))
    fps: Fraction | None = setting(None, frame_rate)
    sampling: str = setting("window", choice("window", "segments"))
    pad: str = setting("last", choice("last", "zeros"))
    crop: tuple[int, int] | None = setting(None, _crop)
    scale: float | tuple[float, float] | None = setting(None, _scale)
    flip: bool = setting(False, switch)
    views: tuple[int, int] | None = setting(None, lambda value: _pair(value, whole(1), "(times, crops)"))
    normalize: Normalization | None = setting(None, Normalization.of)
    one_hot: bool = setting(False, bool)
    augment: bool = setting(False, bool)
    each: str | None = setting(None, choice(*TEXT_KINDS))
    version: int | None = setting(None, whole(1))

    @classmethod
    def of(cls, arguments: ItemArguments) -> "ItemOptions":
        known, given = specs(cls), {name: value for name, value in arguments.items() if value is not None}
        if unknown := [name for name in arguments if name not in known]:
            advice = ". That is a setting of a build, or of from_list's config" * (unknown[0] in SPECS)
            raise TypeError(f"the readers got an unexpected keyword argument {unknown[0]!r}{advice}")
        options = cls(**{name: checked(name, value, known[name].parse) for name, value in given.items()})
        options._check()
        return options

    def _check(self) -> None:
        times, crops = self.views or (1, 1)
        if self.sampling == "segments" and (self.num_frames is None or self.stride != 1):
            raise UsageError("sampling='segments' needs num_frames, the number of parts, and takes no stride.")
        if self.fps and (self.stride != 1 or self.sampling == "segments"):
            raise UsageError("fps says how far apart a window's frames are, so it takes no stride and no segments.")
        if self.scale is not None and self.crop is None:
            raise UsageError("scale needs crop, which is the size that the chosen area is resized to.")
        if times > 1 and self.num_frames is None:
            raise UsageError(f"views={self.views} needs num_frames, or all {times} times would be the whole clip.")
        if crops > 1 and self.crop is None:
            raise UsageError(f"views={self.views} needs crop, or all {crops} crops would be the whole picture.")
        if self.views and self.is_random:
            raise UsageError("views are fixed, for testing. Leave out augment and flip, and give scale one number.")

    @property
    def is_random(self) -> bool:
        return self.augment or self.flip or isinstance(self.scale, tuple)

    @property
    def window_steps(self) -> int | None:
        """How many of a clip's steps, or intervals of `fps`, an item's sound lasts, or None for the whole clip."""
        return self.num_frames * self.stride if self.num_frames and self.sampling == "window" else None

    def __str__(self) -> str:
        changed = [each.name for each in dataclasses.fields(self) if getattr(self, each.name) != each.default]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)


@dataclass(frozen=True)
class Draw:
    """All the chance in one item. Each reader makes the three numbers, from 0 to below 1, by its own generator."""

    time: float
    top: float
    left: float

    def generator(self, purpose: int) -> np.random.Generator:
        """Return further numbers, which follow from the three, and differ from one purpose to another."""
        return np.random.default_rng([purpose, *(int(number * 2**53) for number in (self.time, self.top, self.left))])
