"""The user's own functions, for `frame_transform` and `python` features.

A setting holds a UserFunction. The launcher pins it, which fixes its fingerprint and the way that it travels. The
function itself runs only in processes that a build can stop.
"""

import dataclasses
import os
import pickle
import pkgutil
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from clipshard.errors import UsageError
from clipshard.settings.functions.own_code import changed_module

LARGEST_INLINE = 500_000
"""The largest pickle that the graph's steps carry. Dataflow takes a graph of 10 MB."""
ENVIRONMENT = {"PYTHONHASHSEED": "0"}
"""For every process that loads a function, so that all go through a set of names in the same order."""


@dataclass(frozen=True, kw_only=True)
class Pin:
    """What a fresh process found when it loaded a function."""

    fingerprint: str
    takes_clip: bool
    """Whether it has a second parameter."""
    modules: tuple[tuple[str, str], ...]
    """The user's modules that were imported for it, each with a hash of its file."""
    source_hash: str
    """Of its own text alone, by which datasets of format 2 know it."""


@dataclass(frozen=True)
class UserFunction:
    name: str
    """As `module:name`."""
    pickled: bytes | Path | None = field(default=None, repr=False)
    """None if it is imported by its name. A large pickle waits in a temporary file of the launcher's."""
    pin: Pin | None = None
    held: Any = field(default=None, repr=False, compare=False)
    """What stays with the launcher: the callable that was given, and after pinning that temporary file."""

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return UserFunction, (self.name, self.pickled, self.pin)

    def pinned(self) -> "UserFunction":
        """Raise UsageError if the function can't be loaded in another process."""
        from clipshard.settings.functions.pinning import pinned

        return self if self.pin else pinned(self)

    @property
    def found(self) -> Pin:
        assert self.pin, "a build pins its functions first"
        return self.pin

    def load(self) -> Callable[..., Any]:
        """Return the function. This runs the user's modules, so it is for a process that can be stopped."""
        return _loaded(dataclasses.replace(self, held=None))


def user_function(value: Any) -> UserFunction:
    """Parse a setting that is `module:name`, or any callable."""
    if isinstance(value, UserFunction):
        return value
    if callable(value):
        return UserFunction(_name_of(value), held=value)
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name := str(value).strip()):
        raise ValueError("module:name, or from Python a function")
    return UserFunction(name)


def _name_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return ":".join(re.sub(r"[^\w.]", "", str(getattr(named, part, None))) for part in ("__module__", "__qualname__"))


@cache
def _loaded(function: UserFunction) -> Callable[..., Any]:
    if (here := os.getcwd()) not in sys.path:
        sys.path.append(here)  # Last, so that it hides no library.
    pickled = function.pickled
    try:
        if pickled is None:
            loaded = pkgutil.resolve_name(function.name)
        else:
            loaded = pickle.loads(pickled.read_bytes() if isinstance(pickled, Path) else pickled)
    except SystemExit:
        raise exits_on_import(function) from None
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        advice = " Put its module in the current folder, or install it." if isinstance(error, ImportError) else ""
        raise UsageError(
            f"The function {function} can't be loaded ({type(error).__name__}: {error}).{advice}"
        ) from error
    if not callable(loaded):
        raise UsageError(f"{function} is not a function.")
    if function.pin and (module := changed_module(function.pin.modules)):
        raise UsageError(
            f"The module {module}, which {function} needs, is not what it was when the build was launched. "
            "Run the same command again, and see that a cluster's workers have the launcher's version."
        )
    return loaded  # type: ignore[no-any-return]


def exits_on_import(function: UserFunction) -> UsageError:
    return UsageError(
        f"The function {function} can't be loaded: its module exits or crashes while it is imported. "
        'Put what a script does under `if __name__ == "__main__":`.'
    )
