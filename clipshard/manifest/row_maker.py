"""Makes a row of each record, or one of each of its spans."""

import dataclasses
import hashlib
import posixpath
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from clipshard.links.conceal import conceal as conceal_text
from clipshard.links.conceal import conceal_in_prose
from clipshard.manifest.annotations import AnnotationReader, ListedSpan, captions_in
from clipshard.manifest.columns import VIDEO_STEM, Columns, has_columns
from clipshard.manifest.conversations import conversations_in
from clipshard.manifest.merge import Number
from clipshard.manifest.nested import parsed_list, perhaps_texts
from clipshard.manifest.numbers import NumberReader, true_rate
from clipshard.manifest.paths import conceal, locate, quoted
from clipshard.manifest.pieces import TimeIndex
from clipshard.manifest.span_values import SpanLengths, columns_by_span
from clipshard.manifest.table import ListCell, Origin, Record, RowProblem, Table, several, single
from clipshard.media.units import MICROSECONDS
from clipshard.records.rows import Conversation, Row
from clipshard.settings.manifest import ManifestSettings
from clipshard.storage.extensions import MEDIA_EXTENSIONS
from clipshard.text import unguard

_NEVER = 2**62


class MadeRow(NamedTuple):
    """A row whose number and position count from its block's start, and whose id, if made, may be another row's too."""

    line: int
    has_made_id: bool
    row: Row


class RowMaker:
    """Takes one block's records in order."""

    def __init__(
        self,
        table: Table,
        columns: Columns,
        settings: ManifestSettings,
        origin: Origin,
        names: Mapping[str, str],
        placed: Callable[[str], str],
        span_lengths: SpanLengths | None,
    ) -> None:
        """`names` has the label that each class number stands for, and `placed` gives a listed path as it is stored.

        Without `span_lengths`, this table is the split's only one, and they are taken from it.
        """
        self.table, self.columns, self._settings, self._origin = table, columns, settings, origin
        self._placed = placed
        self.numbers = NumberReader(table.delimiter, self._all_numbers, settings.first_frame or 0)
        self._label_names = names
        self._annotations = AnnotationReader(table.names, columns, settings, self.numbers, self._labels_of)
        self._length = round(settings.clip_seconds * MICROSECONDS) if settings.clip_seconds else None
        seconds = settings.row_seconds
        self._listed_length = round(seconds * MICROSECONDS) if seconds else self._length
        if not settings.trimmed:
            self._length = self._length or self._listed_length
        self._rate = true_rate(settings.time_rate) if isinstance(settings.time_rate, Fraction) else None
        # Fixed-width exports pad with NULs.
        self._removed = dict.fromkeys(map(ord, "\0" + (settings.label_remove or "")))
        self._known_labels: dict[str, tuple[str, ...]] = {}
        self._count = self.backward_spans = self.outside_boxes = 0
        places = (columns.path, columns.id, columns.label, columns.caption, *columns.slots.values())
        self._guarded = {place for place in places if place is not None} if table.delimiter else set()
        self.by_span: list[int] = []
        """The columns of which each span's clip gets its own value."""
        if settings.spans_as == "clips":
            seen = span_lengths or SpanLengths()
            if not span_lengths and not settings.span_value_columns:
                self.measure_spans(seen)
            self.by_span = columns_by_span(settings.span_value_columns, seen, table, columns, origin)

    def measure_spans(self, seen: SpanLengths) -> None:
        seen.add(self.table, self.columns, self._spans)

    def rows(self, record: Record, number: int) -> list[MadeRow]:
        line, cells, problem = record
        columns, listed, given_id = self.columns, "", ""
        for place in self._guarded:
            if cells[place][:1] == "'":
                cells[place] = unguard(cells[place])
        try:
            if problem:
                # Shifted cells can be pieces of a link's secret, so only the path's own start is shown.
                if columns.path is not None and not any("://" in cell for cell in cells[: columns.path]):
                    listed = cells[columns.path]
                raise RowProblem(problem)
            given_id = "" if columns.id is None else conceal(self._cell(cells, columns.id))
            template = columns.template
            listed = template.fill(cells, columns.slots) if template else self._path(cells)
            rate = self._rate or self._own_rate(cells)
            row = self._row(cells, line, number, given_id, listed, rate)
            spans = self._annotations.spans(cells, rate, self.by_span) if columns.spans else []
            own_rows = [self._with_values(row, span) for span in spans] if self.by_span else [row] * len(spans)
        except RowProblem as error:
            shown = conceal_text(conceal(listed)).replace("\\", "/").replace("\0", "\\x00")
            shown = shown and self._placed(shown)
            # Rows that are merged often share an id, which stays with the usable ones.
            given_id = "" if self._settings.merge_rows else given_id
            row_id, problem = given_id or made_id(shown, None), f"{self._origin.at(line)}: {error}"
            self._count += 1
            return [
                MadeRow(line, not given_id, Row(number, row_id, shown, "", position=self._count - 1, problem=problem))
            ]
        if self._settings.spans_as == "clips":
            rows, has_made_id = list(self._clips(own_rows, spans, line)), columns.id is None
        else:
            if spans:
                row = dataclasses.replace(row, segments=tuple(each for span in spans for each in span.segments))
            rows, has_made_id = [row], not given_id
            self._count += 1
        if row.boxes:
            clips = TimeIndex(rows, lambda clip: (clip.start_us, clip.end_us or _NEVER))
            times = [box.time_us for box in row.boxes if box.time_us is not None and not box.is_empty]
            self.outside_boxes += sum(not clips.between(time, time + 1) for time in times)
        return [MadeRow(line, has_made_id, each) for each in rows]

    def _row(self, cells: list[str], line: int, number: int, given_id: str, listed: str, rate: Fraction | None) -> Row:
        columns = self.columns
        as_listed, location = locate(listed)
        video_path = self._placed(as_listed)
        key_time = None if columns.key_time is None else self._time(cells, columns.key_time, rate)
        if key_time is None:
            start, end = self._times(
                self._cell(cells, columns.start), self._cell(cells, columns.end), self._length, rate
            )
        else:
            start, end = self._around(key_time)
        captions = () if columns.caption is None else captions_in(cells[columns.caption], self._name(columns.caption))
        return Row(
            number=number,
            id=given_id or made_id(video_path, (start, end)),
            video_path=video_path,
            location=self._placed(location),
            start_us=start,
            end_us=end,
            labels=self._labels(cells, as_listed),
            caption=captions[0] if captions else None,
            more_captions=tuple(captions[1:]),
            conversations=self._conversations(cells, line) if columns.conversations else (),
            context=self._context(cells) if columns.context else (),
            numbers=self._numbers(cells) if columns.numbers else (),
            boxes=tuple(self._annotations.boxes(cells, rate, key_time)) if columns.boxes else (),
            subtitle_path=self._subtitle_path(cells, as_listed) if columns.subtitle_template else "",
            position=self._count,
            upload_id=given_id or ("" if columns.upload_id is None else conceal(str(cells[columns.upload_id]))),
            upload_times=self._upload_times(cells, rate) if self._settings.trimmed else None,
        )

    def _path(self, cells: list[str]) -> str:
        """LLaMA-Factory's lists have a list of videos in each row."""
        assert self.columns.path is not None
        place = self.columns.path
        place = place if cells[place] else next((other for other in self.columns.other_paths if cells[other]), place)
        cell, name = cells[place], self._name(place)
        if type(cell) is str and (cell[:1], cell[-1:]) != ("[", "]"):
            return cell
        paths = perhaps_texts(cell, name)
        if isinstance(paths, ListCell) and any(isinstance(each, ListCell) for each in paths.items):
            raise RowProblem(f"{name} holds a list of frames. Name their folder instead, and set image_rate.")
        if isinstance(paths, ListCell) and len(paths.items) > 1:
            raise RowProblem(f"{name} holds a list of {len(paths.items):,}, and a row has one video.")
        return single(next(iter(paths.items), "") if isinstance(paths, ListCell) else paths, name)

    def _conversations(self, cells: list[str], line: int) -> tuple[Conversation, ...]:
        places, warn = self.columns.conversations, partial(self._origin.warn, line=line)
        system = "" if self.columns.system is None else cells[self.columns.system]
        given = [(cells[place], self._name(place)) for place in places if cells[place]]
        if not (given or has_columns(self._settings.optional_columns, map(self._name, places[:1]))):
            raise RowProblem(f"{self._name(places[0])} is empty. To allow that, add it to --optional_columns.")
        found = dict.fromkeys(conversations_in(cell, name, system, warn) for cell, name in given)
        return tuple(each for of_cell in found for each in of_cell)  # A converted list may keep both forms.

    def _spans(self, cells: list[str]) -> list[ListedSpan]:
        return self._annotations.spans(cells, self._rate or self._own_rate(cells))

    def _with_values(self, row: Row, span: ListedSpan) -> Row:
        cells = dict(zip(self.by_span, span.values, strict=True))
        context, numbers, columns = dict(row.context), dict(row.numbers), self.columns
        context.update((key, _text(cells[place])) for key, place in columns.context.items() if place in cells)
        numbers.update(
            (key, self._number(cells[place], key)) for key, place in columns.numbers.items() if place in cells
        )
        return dataclasses.replace(row, context=tuple(context.items()), numbers=tuple(numbers.items()))

    def _clips(self, rows: list[Row], spans: list[ListedSpan], line: int) -> Iterator[Row]:
        """Yield a clip for each span, from the row as that span has it. Its labels and sentences follow the row's."""
        if not spans:
            self._origin.warn("this row has no span, so it gives no clip.", line)
        is_given = self.columns.id is not None
        for place, (row, (segments, _)) in enumerate(zip(rows, spans, strict=True)):
            start, end = segments[0].start_us, segments[0].end_us
            if end <= start:
                self.backward_spans += 1
                continue
            captions = [*row.captions, *dict.fromkeys(segment.caption for segment in segments if segment.caption)]
            yield dataclasses.replace(
                row,
                id=f"{row.id}_{place}" if is_given else made_id(row.video_path, (start, end)),
                start_us=start,
                end_us=end,
                labels=tuple(dict.fromkeys([*row.labels, *(segment.label for segment in segments if segment.label)])),
                caption=captions[0] if captions else None,
                more_captions=tuple(captions[1:]),
                position=self._count,
            )
            self._count += 1

    def _name(self, place: int) -> str:
        return self.table.names[place]

    def _cell(self, cells: list[str], place: int | None) -> str:
        return "" if place is None else single(cells[place], self.table.names[place])

    def _context(self, cells: list[str]) -> tuple[tuple[str, str], ...]:
        return tuple([(key, _text(cells[place])) for key, place in self.columns.context.items()])

    def _numbers(self, cells: list[str]) -> tuple[tuple[str, Number], ...]:
        return tuple([(key, self._number(cells[place], key)) for key, place in self.columns.numbers.items()])

    def _number(self, cell: str, key: str) -> Number:
        if isinstance(cell := parsed_list(cell, key), ListCell):
            return tuple(self._flat(cell, key))
        return self.numbers.number(single(cell, key), key)

    def _flat(self, cell: str, key: str) -> Iterator[float]:
        if not isinstance(cell, ListCell):
            yield self.numbers.number(single(cell, key), key)
            return
        for item in cell.items:
            yield from self._flat(item, key)

    def _own_rate(self, cells: list[str]) -> Fraction | None:
        place = self.columns.time_rate
        return None if place is None else self.numbers.rate(self._cell(cells, place), self._name(place))

    def _time(self, cells: list[str], place: int, rate: Fraction | None) -> int:
        return self.numbers.microseconds(self._cell(cells, place), self._name(place), rate)

    def _around(self, key_time: int) -> tuple[int, int]:
        assert self._length, "key_time_column is refused without clip_seconds"
        start = key_time - self._length // 2
        return max(start, 0), start + self._length

    def _upload_times(self, cells: list[str], rate: Fraction | None) -> tuple[int, int | None] | None:
        """A trimmed file needs no times, so a row whose times are absent or can't be read just has none."""
        try:
            first, last = self._cell(cells, self.columns.upload_start), self._cell(cells, self.columns.upload_end)
            return self._times(first, last, self._listed_length, rate) if first or last else None
        except RowProblem:
            return None

    def _times(self, first: str, last: str, length: int | None, rate: Fraction | None) -> tuple[int, int | None]:
        start = self.numbers.microseconds(first, "start", rate) if first else 0
        if not last:
            return start, None if length is None else start + length
        end = self.numbers.microseconds(last, "end", rate)
        if end <= start:
            raise RowProblem(f"end {quoted(last)} is not after start {quoted(first or '0')}.")
        return start, end

    def _all_numbers(self) -> Iterator[str]:
        places = self.columns.numeric
        for record in self.table.records(self.columns.used):
            if not record.problem:
                yield from (record.cells[place] for place in places)

    def _labels(self, cells: list[str], video_path: str) -> tuple[str, ...]:
        if self._settings.label_from_folder:
            path = video_path.partition("://")[2].partition("/")[2] if "://" in video_path else video_path
            folder = posixpath.basename(posixpath.dirname(posixpath.normpath(path)))
            if folder in ("", ".."):
                raise RowProblem(f"{quoted(video_path)} has no folder to take the label from.")
            return (self._label_names.get(folder, folder),)
        place = self.columns.label
        return () if place is None else self._labels_of(cells[place], self._name(place))

    def _labels_of(self, cell: str, name: str) -> tuple[str, ...]:
        if type(cell) is not str:
            return self._tidy(several(cell, name))
        if cell not in self._known_labels:
            separator, listed = self._settings.label_separator, perhaps_texts(cell, name)
            labels = cell.split(separator) if separator and type(listed) is str else several(listed, name)
            self._known_labels[cell] = self._tidy(labels)
        return self._known_labels[cell]

    def _tidy(self, labels: list[str]) -> tuple[str, ...]:
        labels = [conceal_in_prose(label).translate(self._removed).strip() for label in labels]
        return tuple(dict.fromkeys(self._label_names.get(label, label) for label in labels if label))

    def _subtitle_path(self, cells: list[str], video_path: str) -> str:
        assert self.columns.subtitle_template
        stem, extension = posixpath.splitext(video_path)
        stem = stem if extension.lower() in MEDIA_EXTENSIONS else video_path
        try:
            listed = self.columns.subtitle_template.fill([*cells, stem], {**self.columns.slots, VIDEO_STEM: -1})
        except RowProblem:
            if self._settings.missing_subtitles == "empty":
                return ""
            raise
        return self._placed(locate(listed)[1])


def _text(cell: str) -> str:
    return conceal_in_prose(str(cell))


def made_id(video_path: str, times: tuple[int, int | None] | None, repeat: int = 0) -> str:
    """Return a hash of a clip, and of how many earlier rows have the same one. A row that is unusable has no times."""
    clip = f"{times[0]}\0{times[1]}" if times else "unusable"
    return hashlib.sha256(f"{video_path}\0{clip}\0{repeat}".encode(errors="surrogatepass")).hexdigest()[:20]
