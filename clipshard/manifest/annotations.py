"""Reads the spans and boxes of a record.

Their parts come in parallel columns. Where the spans' or boxes' own cell holds several, each other cell holds either
a list of as many, or one value for them all:

    {"timestamps": [[0, 5], [4, 9]], "sentences": ["He sits.", "He reads."], "scene": "kitchen"}
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from clipshard.links.conceal import conceal_in_prose
from clipshard.manifest.columns import Columns
from clipshard.manifest.nested import parsed_list, perhaps_list, perhaps_texts
from clipshard.manifest.numbers import NumberReader
from clipshard.manifest.paths import quoted
from clipshard.manifest.table import ListCell, RowProblem, several, single
from clipshard.records.rows import NO_NUMBER, AnnotatedSpan, Box
from clipshard.settings.manifest import ManifestSettings

_Named = tuple[str, str]
"""A cell, and its column's name."""

_BETWEEN_NUMBERS = re.compile(r"\s*[,;]\s*|\s+|(?<=\d)-")
_LARGEST_FRACTION = 2
"""A box may reach out of the picture, but numbers past this are surely pixels."""


class ListedSpan(NamedTuple):
    segments: list[AnnotatedSpan]
    """They are several if it has several labels or sentences."""
    values: list[str]
    """Its own share of some further columns."""


class AnnotationReader:
    def __init__(
        self,
        names: Sequence[str],
        columns: Columns,
        settings: ManifestSettings,
        numbers: NumberReader,
        labels_of: Callable[[str, str], tuple[str, ...]],
    ) -> None:
        self._names, self._columns, self._settings = names, columns, settings
        self._numbers, self._labels_of = numbers, labels_of
        self._span_pattern = _pattern(settings.span_format) if settings.span_format else None

    def spans(self, cells: Sequence[str], rate: Fraction | None, further: Sequence[int] = ()) -> list[ListedSpan]:
        """`further` are columns that have a value for each span too."""
        columns, spans = self._columns, []
        own = [self._named(cells, place) for place in columns.spans]
        others = [self._named(cells, place) for place in (columns.span_label, columns.span_caption, *further)]
        found = self._written(own[0], others) if self._span_pattern else _each(own, others, 2)
        for (start, end), (label, caption, *values) in (each for each in found if each[0]):
            start_us = self._numbers.microseconds(start, f"{own[0][1]}: the start", rate)
            end_us = self._numbers.microseconds(end, f"{own[-1][1]}: the end", rate)
            segments = [
                AnnotatedSpan(start_us=start_us, end_us=end_us, label=name, caption=sentence)
                for name in self._labels_of(*label) or [""]
                for sentence in captions_in(*caption) or [""]
            ]
            spans.append(ListedSpan(segments, [cell for cell, _ in values]))
        return spans

    def _written(self, spans: _Named, others: list[_Named]) -> Iterator[tuple[list[str], list[_Named]]]:
        """Yield the spans of a cell such as `c092 11.90 21.20;c147 0.00 12.60`."""
        assert self._span_pattern
        cell, name = spans
        listed = several(perhaps_texts(cell, name), name)
        texts = list(
            filter(None, (piece.strip() for text in listed for piece in text.split(self._settings.span_separator)))
        )
        for text, (label, caption, *further) in zip(texts, _spread(others, len(texts), name), strict=True):
            if not (match := self._span_pattern.fullmatch(" ".join(text.split()))):
                raise RowProblem(f"{name}: {quoted(text)} does not fit span_format {self._settings.span_format!r}.")
            parts = match.groupdict()
            label, caption = (parts.get("label", label[0]), label[1]), (parts.get("caption", caption[0]), caption[1])
            yield [parts["start"], parts["end"]], [label, caption, *further]

    def boxes(self, cells: Sequence[str], rate: Fraction | None, key_time_us: int | None) -> Iterator[Box]:
        """A time that is listed with no box gives an empty one."""
        columns, settings = self._columns, self._settings
        own = [self._named(cells, place) for place in columns.boxes]
        others = [self._named(cells, place) for place in (columns.box_time, columns.box_label, columns.box_track)]
        has_time = columns.box_time is not None
        for values, (time, label, track) in _each(own, others, 4):
            if not values and (not time[0] or _is_list(perhaps_list(*time)) if has_time else key_time_us is None):
                continue
            left, top, right, bottom = self._edges(values, ",".join(n for _, n in own)) if values else (0, 0, 0, 0)
            box = partial(
                Box,
                time_us=self._numbers.microseconds(single(*time), time[1], rate) if has_time else key_time_us,
                left=left,
                top=top,
                right=right,
                bottom=bottom,
                in_pixels=settings.box_units == "pixels",
                upright=settings.box_orientation == "upright",
            )
            if values:
                yield from (box(label=name, track=_track(*track)) for name in self._labels_of(*label) or [""])
            else:
                yield box()

    def _edges(self, values: list[str], name: str) -> tuple[float, float, float, float]:
        a, b, c, d = numbers = [self._numbers.number(value, name) for value in values]
        shown = f"{name}: the box {quoted(', '.join(values))}"
        if any(map(math.isnan, numbers)):
            raise RowProblem(f"{shown} lacks a number.")
        left, top, right, bottom = {
            "xyxy": (a, b, c, d),
            "yxyx": (b, a, d, c),
            "xywh": (a, b, a + c, b + d),
            "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
        }[self._settings.box_format]
        if right <= left or bottom <= top:
            raise RowProblem(f"{shown} has no area when read as {self._settings.box_format}. Check --box_format.")
        if self._settings.box_units == "fractions" and max(numbers) > _LARGEST_FRACTION:
            raise RowProblem(f"{shown} is not in fractions from 0 to 1. If it is in pixels, pass --box_units pixels.")
        if self._settings.box_units == "pixels" and max(numbers) <= 1:
            raise RowProblem(f"{shown} lies within one pixel. If it is in fractions, pass --box_units fractions.")
        return left, top, right, bottom

    def _named(self, cells: Sequence[str], place: int | None) -> _Named:
        return ("", "") if place is None else (cells[place], self._names[place])


def captions_in(cell: str, name: str) -> list[str]:
    return [conceal_in_prose(caption) for caption in several(perhaps_texts(cell, name), name)]


def _each(own: list[_Named], others: list[_Named], size: int) -> Iterator[tuple[list[str], list[_Named]]]:
    """Yield the `size` numbers of each span or box, with its values from the other columns.

    `own` is one column that holds all of an annotation's numbers, or a column for each of them. An empty cell or
    list yields no numbers.
    """
    own = [(parsed_list(cell, name), name) for cell, name in own]
    first, name = own[0]
    if isinstance(first, ListCell) and (len(own) > 1 or not first.items or any(map(_is_list, first.items))):
        if len(own) > 1 and not all(_is_list(cell) for cell, _ in own):
            raise RowProblem(f"{name} holds a list, so {' and '.join(other for _, other in own[1:])} must too.")
        for inner in _spread([*own, *others], len(first.items), name):
            yield from _each(inner[: len(own)], inner[len(own) :], size)
        if not first.items:
            yield [], others
    elif not any(cell for cell, _ in own):
        yield [], others
    else:
        if len(own) > 1:
            values = [single(*named) for named in own]
        elif isinstance(first, ListCell):
            values = [single(item, name) for item in first.items]
        else:
            values = _BETWEEN_NUMBERS.split(single(first, name))
        if len(values) != size:
            raise RowProblem(f"{name} {quoted(first)} must hold {size} numbers, or lists of {size}.")
        yield values, others


def _is_list(cell: str) -> bool:
    return isinstance(cell, ListCell)


def _spread(columns: list[_Named], count: int, leader: str) -> Iterator[list[_Named]]:
    """Yield the values for each of `count` annotations: a list gives one to each, and a single value is shared."""
    columns = [((perhaps_list if cell[:1] == "[" else perhaps_texts)(cell, name), name) for cell, name in columns]
    for cell, name in columns:
        if isinstance(cell, ListCell) and len(cell.items) != count:
            raise RowProblem(f"{name} has {len(cell.items)} values, but {leader} has {count}.")
    for index in range(count):
        yield [(cell.items[index] if isinstance(cell, ListCell) else cell, name) for cell, name in columns]


def _track(cell: str, name: str) -> int:
    if not single(cell, name):
        return NO_NUMBER
    if not (match := re.fullmatch(r"(-1|\d{1,18})([.,]0*)?", cell, re.ASCII)):
        raise RowProblem(f"{name} {quoted(cell)} is not a whole number, which a track must be.")
    return int(match[1])


def _pattern(span_format: str) -> re.Pattern[str]:
    time = r"\d[\d:.,]{0,30}"
    groups = {"start": time, "end": time, "label": ".{1,1000}?", "caption": ".+?"}
    pieces = re.split(r"\{(\w+)\}", " ".join(span_format.split()))
    return re.compile(
        "".join(
            f"(?P<{piece}>{groups[piece]})" if place % 2 else re.escape(piece) for place, piece in enumerate(pieces)
        )
    )
