"""The base of every DoFn that touches files."""

import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import apache_beam as beam
from apache_beam.options.value_provider import RuntimeValueProvider

from clipshard import storage
from clipshard.storage.cloud import OPTION_NAMES

_known: "WeakKeyDictionary[Any, dict[str, Any]]" = WeakKeyDictionary()
_configuring = threading.Lock()
_ACCOUNT = "impersonate_service_account"
"""As in Beam, it holds for the launcher and never travels: workers on other machines have an account of their own."""


def storage_options(options: Any) -> dict[str, Any]:
    """Return the endpoints and credentials among a pipeline's options."""
    found = options.get_all_options(drop_default=True)
    return {name: found[name] for name in OPTION_NAMES if found.get(name) is not None}


def configure_storage(options: dict[str, Any]) -> None:
    """Hand the result of `storage_options` to our storage."""
    with _configuring:  # A worker sets up many DoFns at once.
        storage.configure({name: str(value) for name, value in options.items()})


class StorageFn(beam.DoFn):
    """Gives our storage and Beam's file systems, on any worker, the same endpoints and credentials."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__()
        if pipeline not in _known:  # Beam parses all of its flags again for each look.
            _known[pipeline] = storage_options(pipeline.options)
        self._storage_options = {name: value for name, value in _known[pipeline].items() if name != _ACCOUNT}

    def setup(self) -> None:
        launchers_account = {name: value for name, value in storage.options().items() if name == _ACCOUNT}
        configure_storage(self._storage_options | launchers_account)
        # A worker pool that has no container's boot program gives its workers no pipeline options at all.
        if RuntimeValueProvider.runtime_options is None:
            RuntimeValueProvider.set_runtime_options(self._storage_options)


class _Calling(StorageFn):
    def __init__(self, pipeline: Any, function: Callable[..., Any]) -> None:
        super().__init__(pipeline)
        self._function = function

    def process(self, element: Any, *arguments: Any) -> Any:
        return self._function(element, *arguments)


def flat_map(elements: Any, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply Beam's FlatMap, for a function that touches files."""
    return elements | label >> beam.ParDo(_Calling(elements.pipeline, function), *arguments)


def once(pipeline: Any, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return all that one call yields. It is made on a worker, when the side inputs among `arguments` are whole."""
    return flat_map(pipeline | f"Start{label}" >> beam.Impulse(), label, lambda _, *given: function(*given), *arguments)
