"""Steps that work through a list, an index or a build's outcomes one group at a time, so that none holds them all.

A step is a plain function. It gets a key and that key's values, in no set order, and yields (output, key, value). On a
cluster each step is a Beam transform behind a shuffle (`transforms/beam_flow.py`). On one machine the groups wait on
the disk, since Beam's local runner would hold them in memory.
"""

import dataclasses
import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Protocol, Self, TypeVar

import xxhash

from clipshard.storage.spill import Spill
from clipshard.storage.threads import threaded_map

T = TypeVar("T")
Sent = Iterator[tuple[str, int, Any]]
Items = Any
"""One output of a step. Only its flow can look into it."""

GROUP_ROWS = 8192
"""About how many rows a group is meant to have."""
_FAN_IN = 64
_YOUNG_OBJECTS = 200_000


class Flow(Protocol):
    def start(self, name: str, function: Callable[..., Sent], *arguments: Any) -> Mapping[str, Items]:
        """Call a function once, with the arguments alone."""

    def step(
        self,
        name: str,
        function: Callable[..., Sent],
        inputs: Sequence[Items],
        *arguments: Any,
        threads: Callable[[], int] = ...,
    ) -> Mapping[str, Items]:
        """Call a function for each key of the inputs. `threads` says how many calls one machine makes at once."""

    def only(self, items: Items) -> Any:
        """Return the one value of an output, as an argument for later steps."""


class LocalFlow:
    """Runs each step at once, in the order of its keys."""

    def start(self, name: str, function: Callable[..., Sent], *arguments: Any) -> Mapping[str, Spill]:
        return _gathered(function(*arguments))

    def step(
        self,
        name: str,
        function: Callable[..., Sent],
        inputs: Sequence[Spill],
        *arguments: Any,
        threads: Callable[[], int] = lambda: 1,
    ) -> Mapping[str, Spill]:
        def call(key: int) -> Iterable[tuple[str, int, Any]]:
            sent = function(key, chain.from_iterable(each.values(key) for each in inputs), *arguments)
            return sent if count == 1 else list(sent)

        keys, count = sorted({key for each in inputs for key in each.keys()}), threads()  # noqa: SIM118
        return _gathered(chain.from_iterable(threaded_map(call, keys, count)))

    def only(self, items: Spill) -> Any:
        (value,) = items
        return value


def _gathered(sent: Sent) -> Mapping[str, Spill]:
    outputs: dict[str, Spill] = defaultdict(Spill)
    # A group is many small objects with no cycles. Looking through them again and again would take a third of the time.
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], _YOUNG_OBJECTS) if usual[0] else 0)
    try:
        for output, key, value in sent:
            outputs[output].add(key, value)
    finally:
        gc.set_threshold(*usual)
    return outputs


class Summable(Protocol):
    def add(self, other: Self) -> None:
        """Take in another. The order in which they come must not matter."""


def total(values: Iterable[Any]) -> Any:
    """Return the sum of one or more Summables."""
    first = next(rest := iter(values))
    for value in rest:
        first.add(value)
    return first


def to_total(key: int, value: Summable, groups: int) -> tuple[str, int, Any]:
    """Send a value from the group `key`, one of about `groups`, to the output that `totals` takes."""
    return "totals", key % _FAN_IN if groups > _FAN_IN else 0, value


def totals(flow: Flow, name: str, outputs: Sequence[Mapping[str, Items]], groups: int) -> list[Items]:
    """Return inputs that bring one step a few partial sums, however many groups there are."""
    inputs = [each["totals"] for each in outputs]
    return [flow.step(name, _add_up, inputs)["totals"]] if groups > _FAN_IN else inputs


def _add_up(_: int, values: Iterable[Summable]) -> Sent:
    yield "totals", 0, total(values)


def group_of(text: str, groups: int) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) % groups if groups > 1 else 0


def dealt(output: str, pairs: Iterable[tuple[int, T]], batch: Callable[[list[T]], Any] = list) -> Sent:
    """Send the values of each key as one batch, which costs far less than one by one."""
    batches = defaultdict(list)
    for key, value in pairs:
        batches[key].append(value)
    return ((output, key, batch(values)) for key, values in batches.items())


def by_kind(batches: Iterable[Any]) -> dict[type, list[Any]]:
    """Return the members of a step's batches, by the batches' types."""
    found: dict[type, list[Any]] = defaultdict(list)
    for batch in batches:
        found[type(batch)] += batch
    return found


def pickled_by_values(kind: type[T]) -> type[T]:
    """Have a dataclass pickled as a call, which takes a third of the time that one with slots otherwise does."""
    values = attrgetter(*(each.name for each in dataclasses.fields(kind)))  # type: ignore[arg-type]
    kind.__reduce__ = lambda self: (kind, values(self))  # type: ignore[method-assign]
    return kind
