"""Hashes a function with all of the user's own code and values that it reaches.

The walk follows globals, closures, defaults, classes, imports and the state of objects. Of installed code it takes
only the name, and whatever of the user's that code wraps. Code is hashed as it is compiled, so comments, layout and
a notebook cell's number don't count. If an object won't show its state, all code that may have made it stands for it.
"""

import copyreg
import dis
import io
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, GetSetDescriptorType, MappingProxyType, MethodType, ModuleType
from typing import Any

import xxhash

from clipshard.settings.functions.own_code import is_own

_SCALARS = {type(None), type(...), bool, int, float, complex, str}
_PLAIN = {*_SCALARS, bytes, tuple, list, set, frozenset, dict}
_CLASS_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__static_attributes__"),
    *("__slotnames__", "__abstractmethods__", "_abc_impl"),
}
_LOOK_UP_ANY_GLOBAL = {"globals", "eval", "exec"}
_LOOK_UP_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "attrgetter", "methodcaller"}
_IMPORT_BY_TEXT = {"import_module", "__import__"}
_LOOK_UP_A_VARIABLE = {"environ", "getenv"}
_STATELESS = (type(threading.Lock()), type(threading.RLock()), io.TextIOWrapper, GetSetDescriptorType)


def fingerprint(function: object, home: str) -> str:
    """`home` is the function's own module, which counts as the user's even if it is installed."""
    walk = _Walk(home)
    digests = [walk.digest(function)]
    while attributes := walk.new_attributes():
        digests.append(walk.digest(attributes))
    if walk.met_hidden_state:
        digests.append(walk.digest(walk.whole_modules()))
    return xxhash.xxh3_64_hexdigest(b"".join(digests))


class _Walk:
    def __init__(self, home: str) -> None:
        self._home = home
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        """All names in the code so far. Any of them may be an attribute of one of the user's modules."""
        self._taken: set[tuple[str, str]] = set()
        self._spaces: dict[str, dict[str, Any]] = {}
        """The globals of the user's functions so far, by their module's name."""
        self.met_hidden_state = False

    def digest(self, value: Any) -> bytes:
        if type(value) in _SCALARS:
            return xxhash.xxh3_128_digest((hex(value) if type(value) is int else ascii(value)).encode())
        if type(value) in (bytes, bytearray):
            return xxhash.xxh3_128_digest(value, seed=1)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"a cycle"  # Holding the value keeps its id from being used again.
            parts = [self.digest(part) for part in self._parts(value)]
            self._seen[id(value)] = value, xxhash.xxh3_128_digest(b"".join(parts), seed=2)
        return self._seen[id(value)][1]

    def new_attributes(self) -> list[tuple[str, str, object]]:
        """Return those attributes of the modules so far that the code may read, and that are not hashed yet."""
        takes_all = not self._names.isdisjoint(_LOOK_UP_ANY_ATTRIBUTE)
        found = [
            (module, name, value)
            for module in sorted(self._modules)
            for name, value in sorted(vars(self._modules[module]).items())
            if (module, name) not in self._taken and not name.startswith("__") and (takes_all or name in self._names)
        ]
        self._taken.update((module, name) for module, name, _ in found)
        return found

    def whole_modules(self) -> dict[str, CodeType]:
        """Return the code of the user's modules so far, and of all those of the user's that they import."""
        found: dict[str, CodeType] = {}
        waiting = [*self._spaces.values(), *map(vars, self._modules.values())]
        while waiting:
            space = waiting.pop()
            read = getattr(getattr(space.get("__spec__"), "loader", None), "get_code", None)
            if (name := space["__name__"]) in found or not (read and self._is_own(name) and (code := read(name))):
                continue
            found[name] = code
            imported = [module for each in _with_nested(code) for module in self._imports(each, space)]
            waiting += [vars(each) for each in [*imported, *space.values()] if isinstance(each, ModuleType)]
        return dict(sorted(found.items()))

    def _is_own(self, module: object) -> bool:
        return is_own(str(module), self._home)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if kind in (dict, MappingProxyType):
            return ["dict", *value.keys(), *value.values()]
        if kind is CodeType:
            return self._code(value)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            if self._is_own(value.__name__):
                self._modules[value.__name__] = value
            return ["module", value.__name__]
        if isinstance(value, type):
            return self._class(value)
        return [kind, *self._state(value)]

    def _code(self, code: CodeType) -> list[Any]:
        self._names.update(code.co_names)
        shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        return [code.co_code, code.co_exceptiontable, code.co_consts, code.co_names, code.co_varnames, shape]

    def _function(self, function: FunctionType) -> list[Any]:
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                cells.append(cell.cell_contents)
        space = function.__globals__
        if not self._is_own(space.get("__name__")):  # A decorator changes `__module__`, and never this.
            return [space.get("__name__"), function.__qualname__, cells, getattr(function, "__wrapped__", None)]
        codes = list(_with_nested(function.__code__))
        read = {step.argval for code in codes for step in dis.get_instructions(code) if _reads_global(step)}
        names = {name for code in codes for name in code.co_names}
        self._spaces[str(space.get("__name__"))] = space
        if read & _LOOK_UP_ANY_GLOBAL or {"modules", "__name__"} <= names:
            read = {name for name in space if not name.startswith("__")}
        reached = {name: space[name] for name in sorted(read & space.keys())}
        imported = [module for code in codes for module in self._imports(code, space)]
        defaults = function.__defaults__, function.__kwdefaults__
        texts = [text for code in codes for text in code.co_consts if isinstance(text, str) and text.isidentifier()]
        variables = [os.environ.get(text) for text in texts] if names & _LOOK_UP_A_VARIABLE else []
        return [function.__code__, defaults, cells, vars(function), reached, imported, variables]

    def _imports(self, code: CodeType, space: dict[str, Any]) -> Iterator[ModuleType]:
        """Yield the user's modules that the code imports when it runs."""
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        wanted = [
            (step.argval, steps[at - 1].argval, steps[at - 2].argval)
            for at, step in enumerate(steps)
            if step.opname == "IMPORT_NAME"
        ]
        if _IMPORT_BY_TEXT.intersection(code.co_names):
            wanted += [(text, ("*",), 0) for text in code.co_consts if isinstance(text, str)]
        for name, names, level in wanted:
            if level or self._is_own(name):
                with suppress(Exception):  # The function will meet the same error, or never come that way.
                    yield __import__(name, space, None, names, level)

    def _class(self, kind: type) -> list[Any]:
        if not self._is_own(kind.__module__):
            return [kind.__module__, kind.__qualname__]
        members = {name: value for name, value in sorted(vars(kind).items()) if name not in _CLASS_BOOKKEEPING}
        return [kind.__name__, kind.__bases__, members]

    def _state(self, value: Any) -> list[Any]:
        """Return what pickle would save of an object, or else its attributes."""
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if type(value) is MethodType:  # Its attributes are its function's.
            return [value.__func__, value.__self__]
        if type(value) is partial:
            return [value.func, value.args, value.keywords]
        if isinstance(value, _STATELESS) or _is_new_each_run(value):
            return []
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):  # Its pickle holds an address.
            data = value.detach().cpu().to_dense().contiguous().flatten().view(torch.uint8).numpy()
            return [str(value.dtype), tuple(value.shape), data.tobytes()]
        attributes = getattr(value, "__dict__", {})
        if "__wrapped__" in attributes and not self._is_own(type(value).__module__):
            # Such as np.vectorize or numba's dispatcher, whose other attributes are caches and random ids.
            options = {name: each for name, each in attributes.items() if name[0] != "_" and type(each) in _PLAIN}
            return [attributes["__wrapped__"], options]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # noqa: BLE001 - each handle of a C library refuses in its own way
            self.met_hidden_state = True
            return [attributes]
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _is_new_each_run(value: object) -> bool:
    """Tell the environment, and the global generators of which `from random import seed` imports a method."""
    libraries = random, sys.modules.get("numpy.random")
    return value is os.environ or any(value is library.random.__self__ for library in libraries if library)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _reads_global(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
