"""Runs the steps of `clipshard/flow.py` as Beam transforms, each behind a shuffle."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from clipshard.flow import Items, Sent
from clipshard.storage.spill import Spill
from clipshard.transforms.metrics import observe
from clipshard.transforms.threaded_fn import ThreadedFn

_BATCH = 1024
_Pair = tuple[int, bytes]


def _packed(value: Any) -> bytes:
    """Rows are much alike, and a shuffle is paid for by the byte."""
    return zlib.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1)


def unpacked(data: bytes) -> Any:
    return pickle.loads(zlib.decompress(data))


class _Outputs(Mapping[str, Items]):
    def __init__(self, tagged: Any) -> None:
        self._tagged = tagged

    def __getitem__(self, name: str) -> Items:
        items = self._tagged[name]
        items.element_type = beam.typehints.Tuple[int, bytes]
        return items

    def __iter__(self) -> Iterator[str]:
        return iter(())  # An output comes to exist by being asked for.

    def __len__(self) -> int:
        return 0


class _Only(NamedTuple):
    items: Items


class BeamFlow:
    """`is_over` tells a bundle that is run again that there is nothing left for it to do."""

    def __init__(self, pipeline: Any, is_over: Callable[[], bool] = bool) -> None:
        self._pipeline, self._is_over = pipeline, is_over

    def start(self, name: str, function: Callable[..., Sent], *arguments: Any) -> Mapping[str, Items]:
        begin = self._pipeline | f"{name}.Begin" >> beam.Impulse() | f"{name}.Key" >> beam.Map(lambda _: (0, ()))
        return self._run(name, begin, lambda _, __, *given: function(*given), arguments, lambda: 1)

    def step(
        self,
        name: str,
        function: Callable[..., Sent],
        inputs: Sequence[Items],
        *arguments: Any,
        threads: Callable[[], int] = lambda: 1,
    ) -> Mapping[str, Items]:
        pairs = tuple(inputs) | f"{name}.Flatten" >> beam.Flatten() if len(inputs) > 1 else inputs[0]
        return self._run(name, pairs | f"{name}.Group" >> beam.GroupByKey(), function, arguments, threads)

    def only(self, items: Items) -> Any:
        return _Only(items)

    def _run(
        self,
        name: str,
        groups: Any,
        function: Callable[..., Sent],
        arguments: Sequence[Any],
        threads: Callable[[], int],
    ) -> Mapping[str, Items]:
        sides = {
            place: beam.pvalue.AsList(each.items) for place, each in enumerate(arguments) if isinstance(each, _Only)
        }
        known = [None if place in sides else each for place, each in enumerate(arguments)]
        step = _Step(self._pipeline, function, known, list(sides), threads, self._is_over)
        return _Outputs(groups | name >> beam.ParDo(step, *sides.values()).with_outputs())


def values_of(items: Items, name: str) -> Any:
    """Return an output's values as a plain PCollection, spread over the workers."""
    values = items | f"{name}.Values" >> beam.Values() | f"{name}.Spread" >> beam.Reshuffle()
    return values | f"{name}.Load" >> beam.Map(unpacked)


def sent_on(collections: Sequence[Any], name: str, send: Callable[[list[Any]], Sent]) -> Mapping[str, Items]:
    """Have a function send the elements on to later steps, in batches."""
    elements = tuple(collections) | f"{name}.Flatten" >> beam.Flatten()
    return _Outputs(elements | name >> beam.ParDo(_Send(send, None)).with_outputs())


def spill(
    collections: Sequence[Any], name: str, send: Callable[[list[Any]], Sent], spills: Mapping[str, Spill]
) -> None:
    """Do the same for the steps of a LocalFlow. Beam's local runner would hold all that a Flatten is given."""
    for number, elements in enumerate(collections):
        _ = elements | f"{name}{number}" >> beam.ParDo(_Send(send, spills))


class _Step(ThreadedFn):
    def __init__(
        self,
        pipeline: Any,
        function: Callable[..., Sent],
        arguments: list[Any],
        places: list[int],
        threads: Callable[[], int],
        is_over: Callable[[], bool],
    ) -> None:
        super().__init__(pipeline)
        self._function, self._arguments, self._places = function, arguments, places
        self._count, self._is_over = threads, is_over

    def threads(self) -> int:
        return self._count()

    def is_quick(self, element: Any) -> bool:
        return self._threads == 1

    def start_bundle(self) -> None:
        super().start_bundle()
        self._is_late: bool | None = None

    def process(self, element: Any, *sides: Any) -> Iterator[Any]:
        if self._is_late is None:
            self._is_late = self._is_over()
        if self._is_late:
            return
        while self._places:
            place = self._places.pop()
            self._arguments[place] = unpacked(sides[len(self._places)][0][1])
        key, values = element
        yield from super().process((key, values if self._threads == 1 else list(values)))

    def work(self, element: tuple[int, Iterable[bytes]]) -> Iterable[tuple[str, int, Any]]:
        return self._function(element[0], map(unpacked, element[1]), *self._arguments)

    def emit(self, result: tuple[str, int, Any]) -> tuple[str | None, Any]:
        output, key, value = result
        observe(value)
        return output, (key, _packed(value))


class _Send(beam.DoFn):
    def __init__(self, send: Callable[[list[Any]], Sent], spills: Mapping[str, Spill] | None) -> None:
        super().__init__()
        self._send, self._spills = send, spills

    def start_bundle(self) -> None:
        self._batch: list[Any] = []

    def process(self, element: Any) -> Iterator[Any]:
        self._batch.append(element)
        if len(self._batch) == _BATCH:
            yield from (beam.pvalue.TaggedOutput(*each) for each in self._sent())

    def finish_bundle(self) -> Iterator[Any]:
        return (beam.pvalue.TaggedOutput(output, GlobalWindows.windowed_value(pair)) for output, pair in self._sent())

    def _sent(self) -> Iterator[tuple[str, _Pair]]:
        batch, self._batch = self._batch, []
        for output, key, value in self._send(batch) if batch else ():
            if self._spills:
                self._spills[output].add(key, value)
            else:
                yield output, (key, _packed(value))
