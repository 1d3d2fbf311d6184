"""Makes many requests to a bucket at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from clipshard import storage

T = TypeVar("T")
R = TypeVar("R")

REQUESTS = 16


def parallel_map(function: Callable[[T], R], items: Iterable[T], place: str) -> Iterator[R]:
    """Like `map`, with several calls under way if `place` is a remote path."""
    return threaded_map(function, items, REQUESTS if storage.scheme(place) else 1)


def threaded_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, with so many calls under way, and no more items taken than that."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as executor:
        under_way: deque[Future[R]] = deque()
        for item in items:
            under_way.append(executor.submit(function, item))
            if len(under_way) >= threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
