"""Reads CSV and its relatives: any delimiter, with titles, comments and ragged rows."""

import dataclasses
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from clipshard.errors import UsageError
from clipshard.links.address import is_link
from clipshard.manifest.cells import OpenQuote, split_loosely, split_plainly, split_quoted
from clipshard.manifest.header import TextLayout, find_header
from clipshard.manifest.paths import looks_like_video
from clipshard.manifest.table import Origin, Record, Table, column_key
from clipshard.settings.config import presets, resolve
from clipshard.settings.manifest import ManifestSettings


def delimited_table(text: str, header: TextLayout | None, settings: ManifestSettings, origin: Origin) -> Table:
    """`header` is that of the list's first block, if this is a later one."""
    lines = text.split("\n")
    reader = _Reader(lines, header or find_header(lines, settings, origin), settings, origin)
    if header is None:
        reader.sample(settings)
    return Table(reader.header.names, reader.records, reader.header.delimiter)


def delimited_blocks(
    texts: Iterator[str], settings: ManifestSettings, name: str
) -> Iterator[tuple[str, TextLayout | None]]:
    """Cut a list's text anew, so that no quoted cell lies in two blocks. Yield the arguments of `delimited_table`."""
    text, header, later, lines = next(texts, ""), None, None, 0
    for following in texts:
        header = header or find_header(text.split("\n"), settings, Origin(name))
        end = _end_of_whole_rows(text, header, settings, Origin(name, lines))
        if end:
            yield text[:end], later
            if later is None:
                reader = _Reader(text[:end].split("\n"), header, settings, Origin(name))
                reader.sample(settings)
                header = later = dataclasses.replace(reader.header, body=0)
        text, lines = text[end:] + following, lines + text.count("\n", 0, end)
    yield text, later


def _end_of_whole_rows(text: str, header: TextLayout, settings: ManifestSettings, origin: Origin) -> int:
    """Only if some line may end inside quotes are the rows gone through. The last is then left to the next block."""
    if not re.search(rf'"(?<![^\s{re.escape(header.delimiter)}]")(?:[^"\n]++|"")*+$', text, re.MULTILINE):
        return len(text)
    reader = _Reader(lines := text.split("\n"), header, settings, origin)
    with suppress(OpenQuote):
        deque(reader.split(), 0)
    return sum(map(len, lines[: reader.last])) + reader.last if reader.last > header.body else 0


class _Reader:
    def __init__(self, lines: list[str], header: TextLayout, settings: ManifestSettings, origin: Origin) -> None:
        self.lines, self.origin, self.limit = lines, origin, settings.max_cell_length
        self.header, self.last = header, 0
        """`last` is the index of the line on which the latest row began."""
        self.width = len(self.header.names)
        self.named_width = max(index for index, name in enumerate(self.header.names) if name) + 1
        self.keys = [column_key(name) for name in self.header.names]

        # In `path 0 2 4` and `path a man walks`, the last column is the rest of the line.
        texts = [settings.caption_column or "caption", settings.span_caption_column or "caption"]
        texts += settings.span_columns if settings.span_format else ()
        self.ends_in_text = self.header.delimiter == " " and self.keys[-1] in map(column_key, texts)
        ends_in_labels = self.keys[-1] == column_key(settings.label_column or "label")
        self.open_ended = self.ends_in_text or (ends_in_labels and settings.label_separator == self.header.delimiter)

    def sample(self, settings: ManifestSettings) -> None:
        # One row with an empty cell too many may have been shifted by a comma. All rows were not.
        sample = [record.cells for record in islice(self.split(), 100)]
        self.header = dataclasses.replace(self.header, padded_width=min(map(len, sample), default=0))
        if settings.column_names and not self.open_ended and sample and all(any(row[self.width :]) for row in sample):
            self._check_width(settings)

    def _check_width(self, settings: ManifestSettings) -> None:
        """Refuse a list with no header in which every row has the same number of cells, and more than are named."""
        if len(widths := {len(record.cells) for record in self.split()}) > 1:
            return
        (width,) = widths
        fitting = [name for name in presets() if len(resolve(name).column_names) == width]
        presets_advice = f", or use a preset for such a list: --config {' or '.join(fitting)}" if fitting else ""
        raise UsageError(
            f"{self.origin.name}: every row has {width} cells, but column_names has {self.width} "
            f"({', '.join(settings.column_names)}). Name them all with --column_names{presets_advice}."
        )

    def records(self, used: Collection[int]) -> Iterator[Record]:
        width, named_width, last_used = self.width, self.named_width, max(used, default=0)
        for record in self.split():
            line, cells, problem = record
            count = len(cells)
            if count == named_width == width:
                yield record
            elif count < width:
                if count <= last_used and not problem:
                    self.origin.warn("too few cells for the columns. The last ones were read as empty.", line)
                yield Record(line, cells + [""] * (width - count), problem)
            elif count == width:
                if any(cells[named_width:]):
                    self.origin.warn("a cell under no column name was left out.", line)
                yield record
            elif self.open_ended:
                yield Record(line, [*cells[: width - 1], self._rest(line, cells)], problem)
            elif count == self.header.padded_width and not any(cells[width:]):
                yield record
            else:
                mark = {" ": "a space", "\t": "a tab"}.get(self.header.delimiter, repr(self.header.delimiter))
                excess = f"{count} cells, but the list has {width}. Put quotes around a cell that holds {mark}."
                yield Record(line, cells, problem or f"this row has {excess}")

    def _rest(self, line: int, cells: list[str]) -> str:
        rest = self.header.delimiter.join(cells[self.width - 1 :])
        if len(rest) > self.limit:
            raise self.origin.oversize(line, self.limit)
        return rest

    def split(self) -> Iterator[Record]:
        lines, delimiter, limit = self.lines, self.header.delimiter, self.limit
        index, first_name = self.header.body, self.header.names[0].casefold()
        while index < len(lines):
            text, line, problem = lines[index], index + 1, None
            self.last, index = index if text else self.last, index + 1
            if "#" in text and self._is_comment(text, line):
                continue
            if '"' in text and not self._quotes_are_text(text):
                cells, taken = split_quoted(lines, line - 1, delimiter, limit, self.origin)
                if taken > 1:
                    self._check_swallowed(line, lines[index : index + taken - 1])
                    index += taken - 1
                if cells is None:
                    cells = split_loosely(text, delimiter)
                    problem = 'text follows a closing quote. Quote the whole cell, and write quotes in it as "".'
            else:
                cells = split_plainly(text, delimiter)
                if len(text) > limit and max(map(len, cells)) > limit:
                    raise self.origin.oversize(line, limit)
            if not any(cells):
                continue
            if cells[0].lstrip("\ufeff").casefold() == first_name and self._is_header(cells):
                self.origin.warn("skipped, since it repeats the header.", line)
                continue
            yield Record(line, cells, problem)

    def _quotes_are_text(self, text: str) -> bool:
        """In `a.mp4 he says "hi"` they belong to the sentence."""
        if not self.ends_in_text:
            return False
        *before, rest = text.split(None, self.width - 1)
        return not any('"' in cell for cell in [*before, rest[:1]])

    def _is_header(self, cells: list[str]) -> bool:
        return all(column_key(cell) == key for cell, key in zip(cells, self.keys, strict=False))

    def _is_comment(self, text: str, line: int) -> bool:
        text = text.lstrip(" ")
        if not text.startswith("#"):
            return False
        cells = split_loosely(text, self.header.delimiter)
        full = len(cells) >= self.named_width and any(cells[1:]) and self.header.delimiter != " "
        if not full and not any(map(looks_like_video, cells)):
            return True
        if text.lstrip("#").startswith(" "):
            self.origin.warn("skipped as a comment. If it is a row, put its first cell in quotes.", line)
            return True
        self.origin.warn("read as a row, though it starts with #. To comment a row out, use `# `.", line)
        return False

    def _check_swallowed(self, line: int, inside: list[str]) -> None:
        """Two stray quotes make valid CSV, with the rows between them inside one cell."""
        delimiter = self.header.delimiter
        opening = split_plainly(self.lines[line - 1], delimiter)
        kinds = {(place, is_link(cell)) for place, cell in enumerate(opening) if looks_like_video(cell)}
        for offset, text in enumerate(inside, 1):
            cells = split_plainly(text, delimiter)
            # What follows the closing quote is this row's own, and may well be its path.
            taken = split_plainly(text.partition('"')[0], delimiter)
            lists_video = any((i, is_link(c)) in kinds for i, c in enumerate(taken) if looks_like_video(c))
            whole = min(len(opening), len(cells)) >= self.named_width
            if lists_video and whole:
                raise self.origin.refusal(
                    line,
                    f"a quote opens here and takes in line {self.origin.offset + line + offset}, which looks like "
                    "another row. Close the quote. If the cell is meant so, write the list as JSON Lines.",
                )
            if lists_video or whole:
                self.origin.warn("a quoted cell takes in lines that may be rows. Check its quotes.", line)
