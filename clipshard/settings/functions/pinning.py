"""Decides how a function travels to the workers, and has a fresh process load it and take its fingerprint.

So the fingerprint is that of the code which the workers run, whatever the launcher imported before an edit. And a
module that exits or hangs while it is imported can't take the launcher along.
"""

import dataclasses
import functools
import hashlib
import inspect
import io
import os
import pickle
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import MethodType
from typing import Any

import cloudpickle

from clipshard.errors import UsageError
from clipshard.settings.functions import ENVIRONMENT, LARGEST_INLINE, Pin, UserFunction, exits_on_import
from clipshard.settings.functions.fingerprint import fingerprint
from clipshard.settings.functions.own_code import file_hash, own_modules

_LOADING_SECONDS = 300
_IS_PROBE = "CLIPSHARD_LOADING_A_FUNCTION"
_CACHED = type(functools.cache(len))


def pinned(function: UserFunction) -> UserFunction:
    if _IS_PROBE in os.environ:  # Else each such process would start the next.
        raise UsageError('it starts a build while it is imported. Put that under `if __name__ == "__main__":`')
    given = function.held
    if given is None and function.name.startswith("__main__:"):
        with suppress(AttributeError):
            given = pkgutil.resolve_name(function.name)
    if given is None:
        return _probed(function)
    # Importing its modules is the lighter way, and repeats whatever they set up. But they may differ from their files.
    with suppress(UsageError, RecursionError):
        imported = _probed(_packed(function.name, given, whole_modules=False))
        if imported.found.fingerprint == fingerprint(given, _home(function)):
            return imported
    return _probed(_packed(function.name, given, whole_modules=True))


def _home(function: UserFunction) -> str:
    return function.name.partition(":")[0]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is functools.cached_property:  # In Python 3.11 it holds a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if type(value) is _CACHED:  # It would go by its name, which a notebook's function has nowhere else.
            module = getattr(value, "__module__", "")
            if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
                return _with_cache, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _with_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _packed(name: str, given: object, whole_modules: bool) -> UserFunction:
    """Pickle a callable. With `whole_modules`, all that it takes from the user's modules goes by value too."""
    buffer, registered = io.BytesIO(), cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for module in own_modules().values() if whole_modules else ():
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(buffer).dump(given)
        except Exception as error:  # An object's own code says how it is pickled, and may raise anything.
            raise UsageError(
                f"The function {name} can't be sent to the workers ({error}). Make that object inside the function, "
                "under functools.cache, or put the function in a file and name it as 'module:name'."
            ) from error
    if buffer.tell() <= LARGEST_INLINE:
        return UserFunction(name, buffer.getvalue())
    file = tempfile.NamedTemporaryFile(prefix="clipshard-function-")  # noqa: SIM115 - it lasts as long as the result
    file.write(buffer.getbuffer())
    file.flush()
    return UserFunction(name, Path(file.name), held=file)


def _probed(function: UserFunction) -> UserFunction:
    with tempfile.NamedTemporaryFile(prefix="clipshard-pin-") as answer:
        try:
            subprocess.run(
                [sys.executable, "-P", "-c", f"import {__name__} as pinning; pinning.probe()"],
                input=pickle.dumps((function, sys.path, answer.name)),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=ENVIRONMENT | dict(os.environ) | {_IS_PROBE: "1"},
                timeout=_LOADING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"The function {function} was not loaded after {_LOADING_SECONDS} s.") from None
        if not (data := answer.read()):
            raise exits_on_import(function)
    if isinstance(found := pickle.loads(data), UsageError):
        raise found
    return dataclasses.replace(function, pin=found)


def probe() -> None:
    """The fresh process. It answers with a Pin or a UsageError."""
    function, launchers_path, answer = pickle.load(sys.stdin.buffer)
    sys.path += [folder for folder in launchers_path if folder not in sys.path]
    sys.setrecursionlimit(20_000)
    found: Pin | UsageError
    try:
        found = _pin(function)
    except UsageError as error:
        found = error
    except Exception as error:  # noqa: BLE001 - the walk calls the user's objects
        found = UsageError(f"The values that {function} uses can't be read ({type(error).__name__}: {error}).")
    Path(answer).write_bytes(pickle.dumps(found))
    os._exit(0)  # The module may have started threads.


def _pin(function: UserFunction) -> Pin:
    before, home = set(sys.modules), _home(function)
    loaded = function.load()
    found = fingerprint(loaded, home)
    hashes = {name: file_hash(name) for name in own_modules(home) if name not in before}
    return Pin(
        fingerprint=found,
        takes_clip=_takes_clip(loaded),
        modules=tuple((name, known) for name, known in hashes.items() if known),
        source_hash=_source_hash(loaded, function.name),
    )


def _takes_clip(function: Callable[..., Any]) -> bool:
    """A second parameter with a default, as in `crop(frames, margin=4)`, is the function's own, bar `clip=None`."""
    try:
        parameters = _parameters(getattr(function, "forward", function))
    except (TypeError, ValueError):
        return False
    return any(
        second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        and (second.default is second.empty or (second.name == "clip" and second.default is None))
        for second in parameters[1:2]
    )


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """A decorator may fill in or add parameters, so the outermost layer that has no `*args` decides."""

    def names_all(layer: Callable[..., Any]) -> bool:
        with suppress(TypeError, ValueError):
            own = inspect.signature(layer, follow_wrapped=False).parameters.values()
            return all(each.kind is not each.VAR_POSITIONAL for each in own)
        return False

    if inspect.ismethod(function):
        outermost: Callable[..., Any] = MethodType(inspect.unwrap(function.__func__, stop=names_all), function.__self__)
    else:
        outermost = inspect.unwrap(function, stop=names_all)
    return list(inspect.signature(outermost, follow_wrapped=not names_all(outermost)).parameters.values())


def _source_hash(function: Callable[..., Any], name: str) -> str:
    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    except (OSError, TypeError):  # A compiled function has no source.
        source = name
    return hashlib.sha256(source.encode()).hexdigest()[:16]
