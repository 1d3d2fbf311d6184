"""Cuts a list into blocks that can be read apart from each other."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, takewhile

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.columns import find_columns, named_columns
from clipshard.manifest.delimited import delimited_blocks, delimited_table
from clipshard.manifest.files import ListFile
from clipshard.manifest.json_document import json_document_table
from clipshard.manifest.json_lines import has_object_lines, json_lines_table
from clipshard.manifest.nested import with_nested_values
from clipshard.manifest.row_maker import RowMaker
from clipshard.manifest.span_values import SpanLengths
from clipshard.manifest.table import Origin, Table
from clipshard.manifest.text_file import opening, texts
from clipshard.settings import Settings
from clipshard.settings.manifest import ManifestSettings

BLOCK_BYTES = 2**19
_OPENING_BLOCKS = 64
"""How far into a list a column is looked for, where rows need not have them all."""

Form = Callable[[ManifestSettings, Origin], Table]


@dataclass(frozen=True)
class Opening:
    """What a list's first rows decide for all of its blocks."""

    names: Sequence[str]
    decimal_marks: set[str]


@dataclass(frozen=True)
class Block:
    key: int
    """It rises through the lists, and leaves room for a key for each group of the block's rows."""
    file: ListFile
    form: Form
    offset: int = 0
    """How many lines come before it."""
    encoding_doubt: str | None = None
    opening: Opening | None = None
    """None if it is the list's only block."""
    span_lengths: SpanLengths | None = None
    """None if it is the split's only block."""

    def origin(self) -> Origin:
        origin = Origin(self.file.name, self.offset, self.key)
        origin.encoding_doubt = self.encoding_doubt
        return origin

    def maker(self, settings: Settings, label_names: Mapping[str, str], origin: Origin) -> RowMaker:
        opening = self.opening
        table = with_nested_values(self.form(settings, origin), settings, origin, opening.names if opening else ())
        columns = find_columns(table.names, settings, origin)
        maker = RowMaker(table, columns, settings, origin, label_names, self.file.placer(), self.span_lengths)
        maker.numbers.marks_elsewhere = opening.decimal_marks if opening else set()
        return maker


def blocks_of(number: int, file: ListFile, settings: Settings, span_lengths: SpanLengths | None) -> Iterator[Block]:
    """Yield the blocks of the list that is the `number`th of a split."""
    blocks = _blocks(number, file, settings)
    first = list(islice(blocks, 2))
    opening = _opening(_blocks(number, file, settings), settings) if len(first) > 1 else None
    yield from (
        dataclasses.replace(block, opening=opening, span_lengths=span_lengths) for block in chain(first, blocks)
    )
    file.check_unchanged()


def span_lengths_of(files: Sequence[ListFile], settings: Settings) -> SpanLengths | None:
    """Return what decides, for all blocks of a split, which columns have a value for each span."""
    if settings.spans_as != "clips" or settings.span_value_columns:
        return None
    rest = (block for number, file in enumerate(files) for block in blocks_of(number, file, settings, SpanLengths()))
    if len(first := list(islice(rest, 2))) == 1:
        return None
    seen = SpanLengths()
    for block in takewhile(lambda _: seen.rows_left, chain(first, rest)):
        with (origin := block.origin()).doubting():
            block.maker(settings, {}, origin).measure_spans(seen)
    return seen


def _blocks(number: int, file: ListFile, settings: Settings) -> Iterator[Block]:
    origin, offset = Origin(file.name), 0
    with opening(file.path, "--csv_path"), origin.doubting():
        for place, (form, lines) in enumerate(_forms(file, settings, origin)):
            yield Block(number << 40 | place << 16, file, form, offset, origin.encoding_doubt)
            offset += lines


def _forms(file: ListFile, settings: Settings, origin: Origin) -> Iterator[tuple[Form, int]]:
    """Yield how to read each block, and how many lines it has."""
    name = file.name.lower()
    with storage.open_file(file.path) as stream:
        if (start := stream.read(2**16)).startswith(b"PAR1") and (b"\0" in start or name.endswith(".parquet")):
            from clipshard.manifest.parquet import parquet_blocks, parquet_table  # pyarrow is slow to import.

            for groups, count in parquet_blocks(file.path, origin):
                yield partial(parquet_table, file.path, groups, count), count
            return
        stream.seek(0)
        rest = filter(None, texts(stream, BLOCK_BYTES, origin, settings.encoding))
        all_texts = chain(first := list(islice(rest, 2)) or [""], rest)
        text = "".join(first)
        is_lines = name.endswith((".jsonl", ".ndjson")) and not re.match(r"\s*(\[|\{\s*\n|$)", text)
        begins = r"\s*([\[{]|//|/\*|```)" if name.endswith(".json") else r'\s*(\[\s*[\[\]{"]|\{\s*["}])'
        if not is_lines and not re.match(begins, text):
            for text, header in delimited_blocks(all_texts, settings, file.name):
                yield partial(delimited_table, text, header), text.count("\n")
        elif is_lines or has_object_lines(text):
            yield from ((partial(json_lines_table, text), text.count("\n")) for text in all_texts)
        elif file.size > settings.max_json_mb * 10**6:
            raise UsageError(
                f"{origin.name} is one JSON value of over {settings.max_json_mb:,} MB, which takes many times that in "
                "memory. Write it as JSON Lines or Parquet, or raise --max_json_mb."
            )
        else:
            yield partial(json_document_table, "".join(all_texts)), 0


def _opening(blocks: Iterator[Block], settings: Settings) -> Opening:
    names: list[str] = []
    for left, block in zip(range(_OPENING_BLOCKS, 0, -1), blocks, strict=False):
        with (origin := block.origin()).doubting():
            table = with_nested_values(block.form(settings, origin), settings, origin, names)
            names = list(table.names)
            try:
                maker = RowMaker(table, find_columns(names, settings, origin), settings, origin, {}, str, SpanLengths())
            except UsageError as error:
                if left == 1 or (table.delimiter and not any("." in name for name in named_columns(settings))):
                    raise
                refusal = error
                continue
        return Opening(names, maker.numbers.decimal_marks() if table.delimiter else set())
    raise refusal
