"""Fills a feature's batches from the clips that several threads are working on."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from clipshard.features.base import ClipView, Feature, Value

_Job = tuple[Any, Future[Any]]


class Batcher:
    """Inputs wait in one queue. A thread that can't go on without a batch runs the next one, for all of them.

    So a batch is part empty only if nothing else is waiting, and few inputs are in memory at once.
    """

    def __init__(self, feature: Feature) -> None:
        self._feature, self._size = feature, feature.batch_size
        self._waiting: deque[_Job] = deque()
        self._changed, self._is_busy = threading.Condition(), False

    def values(self, clip: ClipView) -> Sequence[Value]:
        """Return a clip's values, or raise what the feature raised for one of that clip's own inputs."""
        feature = self._feature
        if self._size == 1:
            return feature.finish(clip, [feature.infer([each])[0] for each in feature.prepare(clip)])
        outputs: list[Future[Any]] = []
        for each in feature.prepare(clip):
            outputs.append(Future())
            self._waiting.append((each, outputs[-1]))
            self._work_until(lambda: len(self._waiting) < self._size)
        self._work_until(lambda: not outputs or outputs[-1].done())
        return feature.finish(clip, [output.result() for output in outputs])

    def _work_until(self, is_done: Callable[[], bool]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: is_done() or not self._is_busy)
                if is_done():
                    return
                batch = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
                self._is_busy = True
            self._infer(batch)
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()

    def _infer(self, batch: list[_Job]) -> None:
        """If a batch fails, its inputs are tried one by one, so that no clip fails for another."""
        try:
            results = list(zip(batch, self._feature.infer([each for each, _ in batch]), strict=True))
        except BaseException as error:  # noqa: BLE001 - the clip's own thread raises it
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            for job in batch:
                self._infer([job])
        else:
            for (_, future), output in results:
                future.set_result(output)
