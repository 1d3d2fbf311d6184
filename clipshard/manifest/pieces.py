"""Deals a row's annotations out to its clips, so that no clip carries those of the whole video."""

import dataclasses
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle

T = TypeVar("T")
_Bounds = Callable[[T], tuple[int, int] | None]


class TimeIndex(Generic[T]):
    """Finds the items that overlap a stretch of time, at a cost that follows their number."""

    def __init__(self, items: Sequence[T], bounds: _Bounds[T]) -> None:
        """`bounds` gives an item's start and end, or None if it holds at all times."""
        self._items, self._always = items, []
        # Among items of about one length, the starts alone tell which are near.
        self._by_length: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for place, item in enumerate(items):
            if (times := bounds(item)) is None:
                self._always.append(place)
            else:
                self._by_length[(times[1] - times[0]).bit_length()].append((*times, place))
        for spans in self._by_length.values():
            spans.sort()

    def between(self, start: int, end: int | None, also: Iterable[int] = ()) -> tuple[T, ...]:
        """Return those items in their own order, with the ones at the places `also`."""
        places = {*self._always, *also}
        for bits, spans in self._by_length.items():
            near = spans[bisect_left(spans, (start - 2**bits,)) : None if end is None else bisect_left(spans, (end,))]
            places.update(place for _, until, place in near if until > start)
        return tuple(self._items[place] for place in sorted(places))


def span_bounds(span: AnnotatedSpan | Subtitle) -> tuple[int, int]:
    return span.start_us, max(span.start_us, span.end_us)


def _box_bounds(box: Box) -> tuple[int, int] | None:
    return None if box.time_us is None else (box.time_us, box.time_us + 1)


class RowPieces:
    """Gives the row as each of its clips carries it."""

    def __init__(self, row: Row) -> None:
        self._row = row

    @cached_property
    def _indexes(self) -> tuple[TimeIndex[AnnotatedSpan], TimeIndex[Subtitle], TimeIndex[Box]]:
        row = self._row
        spans = TimeIndex(row.segments, span_bounds), TimeIndex(row.subtitles, span_bounds)
        return *spans, TimeIndex(row.boxes, _box_bounds)

    def piece(self, start: int, end: int | None, segment: int, segments: int) -> Row:
        """The first piece also takes the backward spans, and the last all that lies after it. They count those."""
        row = self._row
        if segments < 2 or not (row.segments or row.subtitles or row.boxes):
            return row
        end = None if segment == segments - 1 else end

        def backward(spans: Sequence[AnnotatedSpan | Subtitle]) -> list[int]:
            return [] if segment else [at for at, span in enumerate(spans) if span.end_us <= span.start_us]

        of_segments, of_subtitles, of_boxes = self._indexes
        return dataclasses.replace(
            row,
            segments=of_segments.between(start, end, backward(row.segments)),
            subtitles=of_subtitles.between(start, end, backward(row.subtitles)),
            boxes=of_boxes.between(start, end),
        )
