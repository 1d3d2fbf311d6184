"""A DoFn that works on several elements at once."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, ClassVar

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from clipshard.transforms.metrics import distribution
from clipshard.transforms.storage_fn import StorageFn


class ThreadedFn(StorageFn):
    """Beam's local runner has one thread, and a cluster's worker would idle through each request to a bucket.

    Results come out as they are ready, so this is for the global window and no order.
    """

    timer: ClassVar[str | None] = None
    """The distribution among the metrics that gets the milliseconds of each element that is not quick."""

    def threads(self) -> int:
        """Return how many elements to work on at once. It is asked on the worker, whose cores count."""
        raise NotImplementedError

    def work(self, element: Any) -> Iterable[Any]:
        """Do one element's work, on any thread."""
        raise NotImplementedError

    def emit(self, result: Any) -> tuple[str | None, Any]:
        """Return a result's output tag and value, on Beam's own thread, where counters work."""
        return None, result

    def is_quick(self, element: Any) -> bool:
        """Tell whether the work costs less than handing it to a thread."""
        return False

    def most_under_way(self, element: Any) -> int:
        """Return how many elements may still be under way when the one after this is taken."""
        return self._threads

    def setup(self) -> None:
        self.resources = ExitStack()
        super().setup()
        self._threads = self.threads()
        self._executor = ThreadPoolExecutor(self._threads)
        self.resources.callback(self._executor.shutdown, wait=False, cancel_futures=True)

    def start_bundle(self) -> None:
        self._under_way: set[Future[tuple[list[Any], float]]] = set()

    def process(self, element: Any) -> Iterator[Any]:
        if self.is_quick(element):
            results = self.work(element)
        else:
            self._under_way.add(self._executor.submit(self._timed, element))
            results = self._finished(leave=self.most_under_way(element))
        for tag, value in map(self.emit, results):
            yield value if tag is None else beam.pvalue.TaggedOutput(tag, value)

    def finish_bundle(self) -> Iterator[Any]:
        for tag, value in map(self.emit, self._finished(leave=0)):
            windowed = GlobalWindows.windowed_value(value)
            yield windowed if tag is None else beam.pvalue.TaggedOutput(tag, windowed)

    def _finished(self, leave: int) -> Iterator[Any]:
        while len(self._under_way) > leave:
            done, self._under_way = wait(self._under_way, return_when=FIRST_COMPLETED)
            for future in done:
                results, seconds = future.result()
                if self.timer:
                    distribution(self.timer).update(round(1000 * seconds))
                yield from results

    def _timed(self, element: Any) -> tuple[list[Any], float]:
        began = time.monotonic()
        return list(self.work(element)), time.monotonic() - began

    def teardown(self) -> None:
        self.resources.close()
